package main

import (
	"cmp"
	"fmt"
	"net/url"

	"tholepin.dev/conformance/api/probev1"
	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/k8s/metav1"
)

const absent = "absent"

func surroundings(snapshot *tholepin.Snapshot) object {
	seen := object{
		"state":       snapshot.State(),
		"greeting":    cmp.Or(tholepin.Config[config](snapshot).Greeting, new("hello")),
		"previous":    absent,
		"lastFailure": absent,
	}
	if previous := tholepin.Previous[probev1.Probe](snapshot); previous != nil {
		seen["previous"] = previous.Spec.Scenario
	}
	if last := snapshot.LastFailure(); last != nil {
		sort := "transient"
		if last.Permanent {
			sort = "permanent"
		}
		seen["lastFailure"] = fmt.Sprintf("%s/%s/%s/%d/%d", last.Reason, last.Message, sort, last.Attempts, last.Code)
	}
	return seen
}

func children(snapshot *tholepin.Snapshot) object {
	return object{
		"all": names(tholepin.Children(snapshot, corev1.ConfigMapKind)),
		"a":   key(tholepin.Child(snapshot, corev1.ConfigMapKind, "a")),
		"z":   key(tholepin.Child(snapshot, corev1.ConfigMapKind, "z")),
		"outdated": []bool{
			snapshot.Outdated(configMap("a")),
			snapshot.Outdated(configMap("b")),
			snapshot.Outdated(configMap("z")),
			snapshot.Outdated(configMap("a"), tholepin.CreateOnly),
			snapshot.Outdated(configMap("a"), tholepin.ByMetadata),
		},
	}
}

func get(snapshot *tholepin.Snapshot) object {
	seen := object{
		"here":      key(tholepin.Get(snapshot, corev1.ConfigMapKind, "a")),
		"there":     key(tholepin.Get(snapshot, corev1.ConfigMapKind, "a", tholepin.InNamespace("other"))),
		"live":      key(tholepin.GetLive(snapshot, corev1.ConfigMapKind, "a")),
		"missing":   key(tholepin.Get(snapshot, corev1.ConfigMapKind, "z")),
		"namespace": absent,
		"widget":    absent,
	}
	if namespace := tholepin.Get(snapshot, corev1.NamespaceKind, "other"); namespace != nil {
		seen["namespace"] = namespace.Labels["team"]
	}
	if widget := tholepin.Get(snapshot, widgetKind, "w"); widget != nil {
		seen["widget"] = widget.Text("spec", "colour")
	}
	return seen
}

func list(snapshot *tholepin.Snapshot) object {
	listed := func(options ...tholepin.ListOption) []string {
		return names(tholepin.List(snapshot, corev1.ConfigMapKind, options...))
	}
	return object{
		"here":       listed(),
		"there":      listed(tholepin.InNamespace("other")),
		"everywhere": listed(tholepin.AllNamespaces),
		"text":       listed(tholepin.MatchingLabels("tier in (a,b)")),
		"selector":   listed(tholepin.MatchingLabels(metav1.LabelSelector{MatchLabels: map[string]string{"tier": "a"}})),
		"fields":     listed(tholepin.MatchingFields{"data.key": "old"}),
	}
}

func fetch(snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	found, err := tholepin.FetchJSON[object](snapshot, "api", tholepin.Request{Path: "/items", Query: url.Values{"name": {"a b"}}})
	if err != nil {
		return err
	}
	created, err := snapshot.Fetch("api", tholepin.Request{Method: "POST", Path: "/items", JSON: object{"name": "new"}})
	if err != nil {
		return err
	}
	raw, err := snapshot.Fetch("api", tholepin.Request{
		Method: "PUT",
		Path:   "/raw",
		Header: map[string][]string{"x-probe": {"1"}},
		Body:   []byte("text"),
	})
	if err != nil {
		return err
	}
	plan.Status(object{
		"items":   found["items"],
		"created": created.StatusCode,
		"status":  raw.StatusCode,
		"header":  raw.HeaderValue("X-Reply"),
		"body":    string(raw.Body),
	})
	return nil
}

func names(found []*corev1.ConfigMap) []string {
	all := make([]string, len(found))
	for i, configMap := range found {
		all[i] = configMap.Name
	}
	return all
}

func key(found *corev1.ConfigMap) string {
	if found == nil {
		return absent
	}
	return cmp.Or(found.Data["key"], absent)
}
