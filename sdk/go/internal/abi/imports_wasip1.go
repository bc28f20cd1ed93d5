package abi

//go:wasmimport tholepin:controller/environment@1.1.0 log
func environmentLog(level uint32, message string)

//go:wasmimport tholepin:controller/environment@1.1.0 now
func environmentNow() uint64

//go:wasmimport tholepin:controller/environment@1.1.0 random
func environmentRandom(length uint32, results *[6]uint32)

//go:wasmimport tholepin:controller/environment@1.1.0 crash
func environmentCrash(message string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.controller
func snapshotController(self snapshot) uint32

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.object
func snapshotObject(self snapshot, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.state
func snapshotState(self snapshot, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.previous
func snapshotPrevious(self snapshot, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.config
func snapshotConfig(self snapshot, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.children
func snapshotChildren(self snapshot, kind string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.outdated
func snapshotOutdated(self snapshot, wanted, options string) bool

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.get
func snapshotGet(self snapshot, reference, options string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.list
func snapshotList(self snapshot, kind, options string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.last-failure
func snapshotLastFailure(self snapshot, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.fetch
func snapshotFetch(self snapshot, endpoint, request, body string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.failed-writes
func snapshotFailedWrites(self snapshot, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.token
func snapshotToken(self snapshot, request string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.review-access
func snapshotReviewAccess(self snapshot, request string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]snapshot.pod-log
func snapshotPodLog(self snapshot, request string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [resource-drop]snapshot
func snapshotDrop(self snapshot)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [constructor]plan
func newPlan() plan

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.child
func planChild(self plan, object, options string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.create
func planCreate(self plan, object, options string, results *[6]uint32)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.keep
func planKeep(self plan, reference string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.prune
func planPrune(self plan, kind, options string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.orphan
func planOrphan(self plan, reference string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.apply
func planApply(self plan, object, options string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.unapply
func planUnapply(self plan, reference, options string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.patch
func planPatch(self plan, reference, patch, options string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.delete
func planDelete(self plan, reference, options string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.status
func planStatus(self plan, value string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.condition
func planCondition(self plan, condition string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.remove-condition
func planRemoveCondition(self plan, conditionType string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.event
func planEvent(self plan, event string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.requeue-after
func planRequeueAfter(self plan, milliseconds uint64)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.retry
func planRetry(self plan, reason string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.release
func planRelease(self plan)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.evict
func planEvict(self plan, reference, options string)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.count
func planCount(self plan, name, labels string, value float64)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.set-gauge
func planSetGauge(self plan, name, labels string, value float64)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [method]plan.observe
func planObserve(self plan, name, labels string, value float64)

//go:wasmimport tholepin:controller/reconciling@1.1.0 [constructor]failure
func newFailure(message, options string) uint32
