package main

import (
	"fmt"

	"tholepin.dev/conformance/api/probev1"
	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/certificatesv1"
	"tholepin.dev/sdk/k8s/corev1"
)

var (
	runs    = tholepin.Counter{Name: "probe_runs_total", Help: "Runs.", Labels: []string{"result"}}
	size    = tholepin.Gauge{Name: "probe_size", Help: "Size."}
	seconds = tholepin.Histogram{Name: "probe_seconds", Help: "Time.", Buckets: []float64{0.5, 5}}
)

func withCapabilities(probes tholepin.Controller[probev1.Probe]) tholepin.Controller[probev1.Probe] {
	probes.Owns = append(probes.Owns, tholepin.Pattern{Group: "*.example.org", Kind: "*"})
	probes.Reads = append(probes.Reads, tholepin.Use{Kind: tholepin.Pattern{Group: "batch", Kind: "*"}, Cache: tholepin.CacheMetadata})
	probes.Writes = append(probes.Writes,
		tholepin.Use{
			Kind:  corev1.PodKind,
			Verbs: []tholepin.Verb{tholepin.VerbApply, tholepin.VerbDelete, tholepin.VerbEvict},
			Subresources: []tholepin.Subresource{
				tholepin.BindingSubresource, tholepin.ResizeSubresource, tholepin.EphemeralContainersSubresource,
			},
		},
		tholepin.Use{
			Kind:         certificatesv1.CertificateSigningRequestKind,
			Subresources: []tholepin.Subresource{tholepin.ApprovalSubresource},
		},
	)
	probes.Questions = tholepin.Questions{Tokens: []string{"robot"}, AccessReviews: true, PodLogs: true}
	probes.SpecialVerbs = []tholepin.SpecialVerb{
		{Verb: "bind", Resource: "clusterroles", Names: []string{"view"}},
		{Verb: "escalate", Resource: "roles"},
		{Verb: "approve", Resource: "signers", Names: []string{"example.com/probe"}},
	}
	return probes
}

var matched = tholepin.Controller[object]{
	ForPattern: tholepin.Pattern{Group: "*.example.net", Kind: "*"},
	Cache:      tholepin.CacheMetadata,
	Reconcile: func(found *object, snapshot *tholepin.Snapshot, _ *tholepin.Plan) error {
		snapshot.Log().Info(fmt.Sprintf("matched %s %s %s", found.Text("apiVersion"), found.Text("kind"), found.Name()))
		return nil
	},
}

var alone = tholepin.Singleton{
	Owns: tholepin.Kinds{corev1.ConfigMapKind},
	Reconcile: func(_ *tholepin.Snapshot, plan *tholepin.Plan) error {
		child := configMap("alone")
		child.Namespace = "default"
		plan.Child(child)
		return nil
	},
}

func patterns(snapshot *tholepin.Snapshot, plan *tholepin.Plan) {
	everything := tholepin.Pattern{Group: "*", Kind: "*"}
	plan.Child(object{"apiVersion": "a.example.org/v1", "kind": "Gadget", "metadata": object{"name": "a"}}, tholepin.ContinueOnError)
	plan.CreateWith(configMap(""), tholepin.ContinueOnError)
	plan.Prune(everything)

	children, jobs, team := []string{}, []string{}, absent
	for _, child := range snapshot.ChildrenMatching(everything) {
		children = append(children, child.Text("kind")+"/"+child.Name())
	}
	jobKind := tholepin.Kind[object]{APIVersion: "batch/v1", Kind: "Job"}
	if job := tholepin.Get(snapshot, jobKind, "j"); job != nil {
		team = job.Text("metadata", "labels", "team")
	}
	for _, job := range tholepin.List(snapshot, jobKind) {
		jobs = append(jobs, job.Name())
	}
	plan.Status(object{"children": children, "job": team, "jobs": jobs})
}

func failed(snapshot *tholepin.Snapshot) object {
	lines := []string{}
	for _, w := range snapshot.FailedWrites() {
		lines = append(lines, fmt.Sprintf("%s/%s/%s/%s/%s/%s/%d/%s", w.Action, w.APIVersion, w.Kind, w.Namespace, w.Name, w.Reason, w.Code, w.Message))
	}
	return object{"failed": lines}
}

func evict(snapshot *tholepin.Snapshot, plan *tholepin.Plan) {
	tholepin.Get(snapshot, corev1.PodKind, "b")
	named := corev1.PodKind.Named
	plan.Evict(named("a"))
	plan.Evict(named("b"), tholepin.GracePeriodSeconds(30), tholepin.IfUnchanged, tholepin.ContinueOnError)
	plan.Delete(named("c"), tholepin.GracePeriodSeconds(0))
}

func subresources(plan *tholepin.Plan) {
	podWith := func(name string, spec object) object {
		return object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": name}, "spec": spec}
	}
	resized := object{"name": "app", "resources": object{"requests": object{"cpu": "2"}}}
	plan.Apply(podWith("a", object{"nodeName": "n1"}), tholepin.BindingSubresource)
	plan.Apply(podWith("b", object{"containers": []object{resized}}), tholepin.ResizeSubresource)
	plan.Apply(podWith("c", object{"ephemeralContainers": []object{{"name": "debug", "image": "shell"}}}), tholepin.EphemeralContainersSubresource)
	plan.Apply(object{
		"apiVersion": "certificates.k8s.io/v1",
		"kind":       "CertificateSigningRequest",
		"metadata":   object{"name": "d"},
		"status":     object{"conditions": []object{{"type": "Approved", "status": "True"}}},
	}, tholepin.ApprovalSubresource)
}

func metrics(plan *tholepin.Plan) {
	plan.Count(runs, map[string]string{"result": "ok"}, 1)
	plan.Count(runs, map[string]string{"result": "odd"}, 2.5)
	plan.SetGauge(size, nil, 7)
	plan.Observe(seconds, nil, 0.25)
}

func questions(snapshot *tholepin.Snapshot) object {
	seen := object{"token": absent, "expires": absent, "other": absent, "log": absent, "noLog": absent}
	if token := snapshot.Token(tholepin.TokenRequest{Name: "robot", Audiences: []string{"vault"}, ExpirationSeconds: 600}); token != nil {
		seen["token"], seen["expires"] = token.Token, token.ExpirationTimestamp.Unix()
	}
	if token := snapshot.Token(tholepin.TokenRequest{Name: "robot", Namespace: "other"}); token != nil {
		seen["other"] = token.Token
	}
	decision := snapshot.ReviewAccess(tholepin.AccessReview{
		User:               "jo",
		Groups:             []string{"dev"},
		ResourceAttributes: tholepin.ResourceAttributes{Verb: "get", Resource: "pods", Namespace: "default"},
	})
	seen["allowed"], seen["reason"] = decision.Allowed, decision.Reason
	if log, exists := snapshot.PodLog(tholepin.PodLogRequest{Name: "web", Container: "app", TailLines: 5, Previous: true}); exists {
		seen["log"] = log
	}
	if log, exists := snapshot.PodLog(tholepin.PodLogRequest{Name: "gone"}); exists {
		seen["noLog"] = log
	}
	return seen
}

func address(snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	reply, err := snapshot.Fetch("api", tholepin.Request{URL: "https://a.example.com/hook?x=1"})
	if err != nil {
		return err
	}
	plan.Status(object{"status": reply.StatusCode, "body": string(reply.Body)})
	return nil
}
