package controllerruntime

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/reference"
)

// eventRecorder has the host record Events, which then have no action, related object or annotations.
type eventRecorder struct {
	call   *call
	scheme *runtime.Scheme
}

func (r eventRecorder) record(object runtime.Object, eventType, reason, message string) {
	regarding, err := reference.GetReference(r.scheme, object)
	if err == nil && r.call.direct == nil {
		err = errNoCluster
	}
	if err == nil && eventType != "Normal" && eventType != "Warning" {
		err = fmt.Errorf("its type is %q, and not Normal or Warning", eventType)
	}
	if err != nil {
		logger.Error(err, "cannot record an event", "reason", reason)
		return
	}
	kind := kindName{regarding.APIVersion, regarding.Kind}
	r.call.direct.RecordEvent(
		jsonText(objectName{kind, regarding.Namespace, regarding.Name, string(regarding.UID)}),
		jsonText(map[string]string{"type": eventType, "reason": reason, "message": message}),
	)
}

func (r eventRecorder) Eventf(regarding, _ runtime.Object, eventType, reason, _, note string, arguments ...any) {
	r.record(regarding, eventType, reason, fmt.Sprintf(note, arguments...))
}

func (r eventRecorder) AnnotatedEventf(regarding, _ runtime.Object, _ map[string]string, eventType, reason, _, note string, arguments ...any) {
	r.record(regarding, eventType, reason, fmt.Sprintf(note, arguments...))
}

// coreRecorder is the same for the older interface.
type coreRecorder struct{ events eventRecorder }

func (r coreRecorder) Event(object runtime.Object, eventType, reason, message string) {
	r.events.record(object, eventType, reason, message)
}

func (r coreRecorder) Eventf(object runtime.Object, eventType, reason, format string, arguments ...any) {
	r.Event(object, eventType, reason, fmt.Sprintf(format, arguments...))
}

func (r coreRecorder) AnnotatedEventf(object runtime.Object, _ map[string]string, eventType, reason, format string, arguments ...any) {
	r.Eventf(object, eventType, reason, format, arguments...)
}
