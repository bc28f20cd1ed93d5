package controllerruntime

import (
	"encoding/json"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/applyconfigurations"
)

// warmUp does at the build what each call would otherwise repeat. Most of that is the JSON packages' study
// of each type at its first use.
func (m *hostedManager) warmUp() {
	seen := map[reflect.Type]bool{}
	study := func(values ...any) {
		for _, value := range values {
			if value != nil {
				studyType(reflect.TypeOf(value), seen)
			}
		}
	}
	study(apiRequest{}, objectName{}, objectHead{}, listOptions{}, servedKind{}, []change{}, []routedKey{}, map[string]string{},
		map[string]any{}, metav1.Status{}, metav1.DeleteOptions{}, metav1.PartialObjectMetadata{})
	if len(m.webhooks.handlers) > 0 {
		study(admissionRequest{}, admissionAnswer{}, admissionv1.AdmissionRequest{})
	}

	var kinds []schema.GroupVersionKind
	for _, controller := range m.controllers {
		for _, w := range controller.watches {
			kinds = append(kinds, w.kind)
			// An error comes again when the watch is needed.
			_ = controller.start(w)
		}
	}
	for _, kind := range m.manifestFiles().defined {
		for _, version := range m.knownKinds().versions[kind] {
			kinds = append(kinds, kind.WithVersion(version))
		}
	}
	warnings := m.warnings
	for _, granted := range m.permissions().grants {
		kinds = append(kinds, granted.kind.WithVersion(granted.version))
	}
	m.warnings = warnings
	for _, kind := range kinds {
		if object, err := m.plugin.Scheme.New(kind); err == nil {
			study(object, applyconfigurations.ForKind(kind))
			_, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		}
	}
}

// studyType has both JSON packages read and write the zero value of each type that goType leads to.
func studyType(goType reflect.Type, seen map[reflect.Type]bool) {
	if seen[goType] {
		return
	}
	seen[goType] = true
	_, _ = json.Marshal(reflect.Zero(goType).Interface())
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		studyType(goType.Elem(), seen)
	case reflect.Struct:
		_ = utiljson.Unmarshal([]byte("{}"), reflect.New(goType).Interface())
		for field := range goType.Fields() {
			if field.IsExported() || field.Anonymous {
				studyType(field.Type, seen)
			}
		}
	}
}
