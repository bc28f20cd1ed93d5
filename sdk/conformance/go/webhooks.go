package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tholepin.dev/conformance/api/probev1"
	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/corev1"
)

// A copy of ../gauge.crd.yaml.
//
//go:embed gauge.crd.yaml
var gaugeCRD string

func withWebhooks(plugin tholepin.Plugin, probes tholepin.Kind[probev1.Probe]) tholepin.Plugin {
	plugin.CRDs = append(plugin.CRDs, tholepin.CRD{Text: gaugeCRD})
	plugin.Admission = tholepin.Webhooks{
		tholepin.MutatingWebhook[corev1.Pod]{
			For:               corev1.PodKind,
			Labels:            "app=web",
			NamespaceSelector: "team",
			Reads:             tholepin.Kinds{tholepin.Use{Kind: corev1.NamespaceKind, Cache: tholepin.CacheMetadata}},
			Mutate:            mutate,
		},
		tholepin.ValidatingWebhook[probev1.Probe]{
			For:          probes,
			Operations:   []tholepin.Operation{tholepin.OperationCreate, tholepin.OperationUpdate, tholepin.OperationDelete},
			Subresources: []tholepin.Subresource{tholepin.StatusSubresource},
			Validate:     validate,
		},
	}
	v1 := tholepin.Kind[object]{APIVersion: "conformance.tholepin.dev/v1", Kind: "Gauge"}
	v2 := tholepin.Kind[object]{APIVersion: "conformance.tholepin.dev/v2", Kind: "Gauge"}
	plugin.Conversions = tholepin.Conversions{
		tholepin.Conversion[object, object]{From: v1, To: v2, Convert: splitSize},
		tholepin.Conversion[object, object]{From: v2, To: v1, Convert: joinSize},
	}
	return plugin
}

func mutate(pod *corev1.Pod, snapshot *tholepin.Snapshot, request *tholepin.AdmissionRequest) error {
	// The webhook's selector lets through only pods that have labels.
	if namespace := tholepin.Get(snapshot, corev1.NamespaceKind, pod.Namespace); namespace != nil {
		pod.Labels["team"] = namespace.Labels["team"]
	}
	if !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == "sidecar" }) {
		pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, corev1.Container{Name: "sidecar", Image: "new"})
		request.Warn("added a sidecar")
	}
	return nil
}

func validate(probe *probev1.Probe, snapshot *tholepin.Snapshot, request *tholepin.AdmissionRequest) error {
	switch probe.Spec.Scenario {
	case "request":
		run, old := "real", absent
		if request.DryRun {
			run = "dry"
		}
		if previous := tholepin.Previous[probev1.Probe](snapshot); previous != nil {
			old = previous.Spec.Scenario
		}
		request.Warn(strings.Join([]string{
			string(request.Operation), cmp.Or(string(request.Subresource), absent), run,
			request.User.Username, strings.Join(request.User.Groups, ","), old,
			*cmp.Or(tholepin.Config[config](snapshot).Greeting, new("hello")),
		}, "/"))
	case "deny":
		request.Warn("careful")
		request.DenyField("spec.count", "is too large")
		request.Deny("not today")
	case "error":
		return errors.New("it broke")
	case "crash":
		panic("bang")
	}
	return nil
}

func splitSize(from, to *object) error {
	maps.Copy(*to, *from)
	spec, _ := (*to)["spec"].(map[string]any)
	if spec["size"] == nil {
		return nil
	}
	size := from.Text("spec", "size")
	left, right, _ := strings.Cut(size, "x")
	width, widthErr := strconv.ParseInt(left, 10, 64)
	height, heightErr := strconv.ParseInt(right, 10, 64)
	if widthErr != nil || heightErr != nil {
		return fmt.Errorf("%q is not a size", size)
	}
	spec["width"], spec["height"] = width, height
	delete(spec, "size")
	return nil
}

func joinSize(from, to *object) error {
	maps.Copy(*to, *from)
	if spec, _ := (*to)["spec"].(map[string]any); spec["width"] != nil && spec["height"] != nil {
		spec["size"] = fmt.Sprintf("%dx%d", spec["width"], spec["height"])
		delete(spec, "width")
		delete(spec, "height")
	}
	return nil
}
