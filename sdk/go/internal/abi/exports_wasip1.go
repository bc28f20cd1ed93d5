package abi

import (
	"log/slog"

	"tholepin.dev/sdk/internal/crash"
	"tholepin.dev/sdk/internal/host"
)

const unregistered = "the module registers no plugin: " +
	"call tholepin.Register in a package-level variable or in init, since main never runs"

func init() { slog.SetDefault(host.NewLogger(writeLog)) }

//go:wasmexport describe
func describe(at, length uint32) *[6]uint32 {
	defer reportPanic()
	resumeCollector()
	if host.Registered == nil {
		return returnString(true, unregistered)
	}
	manifest, err := host.Registered.Describe(takeString(at, length))
	if err != nil {
		return returnString(true, validText(err.Error()))
	}
	return returnString(false, manifest)
}

//go:wasmexport reconcile
func reconcile(seen snapshot) *[6]uint32 {
	defer reportPanic()
	resumeCollector()
	wanted := newPlan()
	failure := host.Registered.Reconcile(seen, wanted)
	// The host traps a call that returns while it still holds a borrowed handle.
	snapshotDrop(seen)
	if failure != nil {
		return returnFailure(failure)
	}
	return returnResult(false, uint32(wanted), 0)
}

//go:wasmexport tholepin:controller/admission@1.1.0#admit
func admit(requestAt, requestLength uint32, seen snapshot) *[6]uint32 {
	defer reportPanic()
	resumeCollector()
	answer, failure := host.Registered.Admit(takeString(requestAt, requestLength), seen)
	snapshotDrop(seen)
	if failure != nil {
		return returnFailure(failure)
	}
	return returnString(false, answer)
}

//go:wasmexport tholepin:controller/conversion@1.1.0#convert
func convert(entry, configAt, configLength, objectsAt, count uint32) *[6]uint32 {
	defer reportPanic()
	resumeCollector()
	objects := takeStrings(objectsAt, count)
	if err := host.Registered.Convert(int(entry), takeString(configAt, configLength), objects); err != nil {
		return returnString(true, validText(err.Error()))
	}
	return returnStrings(objects)
}

func returnFailure(failure *host.Failure) *[6]uint32 {
	return returnResult(true, newFailure(validText(failure.Err.Error()), failure.Options), 0)
}

func reportPanic() {
	if value := recover(); value != nil {
		environmentCrash(validText(crash.Describe(value)))
	}
}
