package controllerruntime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"tholepin.dev/sdk/internal/host"
)

// webhookServer collects the handlers that the host serves.
type webhookServer struct {
	handlers map[string]http.Handler
	mux      *http.ServeMux
}

func (s *webhookServer) Register(path string, handler http.Handler) {
	if s.handlers == nil {
		s.handlers, s.mux = map[string]http.Handler{}, http.NewServeMux()
	}
	s.handlers[path] = handler
	s.mux.Handle(path, handler)
}

func (s *webhookServer) Start(context.Context) error {
	return errors.New("a plugin cannot start the webhook server: leave that out, since the host runs it")
}

func (s *webhookServer) NeedLeaderElection() bool        { return false }
func (s *webhookServer) StartedChecker() healthz.Checker { return healthz.Ping }
func (s *webhookServer) WebhookMux() *http.ServeMux      { return s.mux }

type admissionEntry struct {
	Type string `json:"type"`
	For  struct {
		kindName
		Labels *metav1.LabelSelector `json:"labels,omitempty"`
	} `json:"for"`
	Operations        []registrationv1.OperationType `json:"operations"`
	Subresources      []string                       `json:"subresources,omitempty"`
	NamespaceSelector *metav1.LabelSelector          `json:"namespaceSelector,omitempty"`
	Reads             []entry                        `json:"reads,omitempty"`

	webhook  *admission.Webhook
	kind     schema.GroupVersionKind
	resource string
}

// admission pairs each registered webhook with its configuration.
func (m *hostedManager) admission() (entries []admissionEntry, err error) {
	for _, path := range sortedKeys(m.webhooks.handlers) {
		if path == conversionPath {
			continue
		}
		webhook, isAdmission := m.webhooks.handlers[path].(*admission.Webhook)
		if !isAdmission {
			return nil, fmt.Errorf("the webhook at %s is a %T: register an admission.Webhook", path, m.webhooks.handlers[path])
		}
		before := len(entries)
		for _, configured := range m.manifestFiles().webhooks {
			if configured.path() != path {
				continue
			}
			more, err := configured.entries(webhook, m.knownKinds())
			if err != nil {
				return nil, fmt.Errorf("the webhook %s %w", configured.Name, err)
			}
			entries = append(entries, more...)
		}
		if len(entries) == before {
			return nil, fmt.Errorf("no webhook configuration has the path %s: add config/webhook/manifests.yaml to Manifests", path)
		}
	}
	return entries, nil
}

func (c configuredWebhook) path() string {
	if service := c.ClientConfig.Service; service != nil && service.Path != nil {
		return *service.Path
	}
	return ""
}

// entries has one for each kind that the webhook's rules name, at the first version that they name.
func (c configuredWebhook) entries(webhook *admission.Webhook, known kindTable) (entries []admissionEntry, err error) {
	if len(c.MatchConditions) > 0 {
		return nil, errors.New("has matchConditions: use an objectSelector, or decide in the webhook")
	}
	for _, rule := range c.Rules {
		operations := rule.Operations
		if slices.Contains(operations, registrationv1.OperationAll) {
			operations = []registrationv1.OperationType{registrationv1.Create, registrationv1.Update, registrationv1.Delete}
		}
		// A defaulter does nothing about a delete.
		operations = slices.DeleteFunc(slices.Clone(operations), func(it registrationv1.OperationType) bool { return c.mutates && it == registrationv1.Delete })
		for _, group := range rule.APIGroups {
			for _, name := range rule.Resources {
				plural, subresource, _ := strings.Cut(name, "/")
				groupKind, isKnown := known.byResource[schema.GroupResource{Group: group, Resource: plural}]
				if !isKnown || len(rule.APIVersions) == 0 || rule.APIVersions[0] == "*" {
					return nil, fmt.Errorf("is for %s in the group %q: name a version and a resource whose kind is in Scheme or Kinds", name, group)
				}
				kind := groupKind.WithVersion(rule.APIVersions[0])
				index := slices.IndexFunc(entries, func(it admissionEntry) bool { return it.kind == kind })
				if index < 0 {
					added := admissionEntry{Type: "validating", NamespaceSelector: c.NamespaceSelector, webhook: webhook, kind: kind, resource: plural}
					added.For.kindName, added.For.Labels = nameOf(kind), c.ObjectSelector
					if c.mutates {
						added.Type = "mutating"
					}
					index, entries = len(entries), append(entries, added)
				}
				entry := &entries[index]
				entry.Operations = slices.Compact(slices.Sorted(slices.Values(slices.Concat(entry.Operations, operations))))
				if subresource != "" {
					entry.Subresources = append(entry.Subresources, subresource)
				}
			}
		}
	}
	return entries, nil
}

type admissionRequest struct {
	Operation   admissionv1.Operation     `json:"operation"`
	DryRun      bool                      `json:"dryRun"`
	User        authenticationv1.UserInfo `json:"user"`
	Subresource string                    `json:"subresource"`
}

type denial struct {
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

type admissionAnswer struct {
	Denials  []denial        `json:"denials,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	After    json.RawMessage `json:"after,omitempty"`
}

func (m *hostedManager) admit(text string, seen host.Snapshot) (string, error) {
	entries, err := m.admission()
	object := []byte(seen.Object())
	var asked admissionRequest
	var head objectHead
	if err := errors.Join(err, json.Unmarshal([]byte(text), &asked), json.Unmarshal(object, &head)); err != nil {
		return "", err
	}
	entry := entries[seen.Controller()]
	kind, resource := metav1.GroupVersionKind(entry.kind), metav1.GroupVersionResource(entry.kind.GroupVersion().WithResource(entry.resource))
	request := admissionv1.AdmissionRequest{
		Kind: kind, RequestKind: &kind, Resource: resource, RequestResource: &resource,
		SubResource: asked.Subresource, RequestSubResource: asked.Subresource,
		Namespace: head.Metadata.Namespace, Name: head.Metadata.Name,
		Operation: asked.Operation, UserInfo: asked.User, DryRun: &asked.DryRun,
	}
	if asked.Operation == admissionv1.Delete {
		request.OldObject.Raw = object
	} else {
		request.Object.Raw = object
	}
	if previous, isUpdate := seen.Previous(); isUpdate {
		request.OldObject.Raw = []byte(previous)
	}
	ctx := context.Background()
	if entry.webhook.WithContextFunc != nil {
		ctx = entry.webhook.WithContextFunc(ctx, &http.Request{Header: http.Header{}})
	}

	response := entry.webhook.Handle(ctx, admission.Request{AdmissionRequest: request})

	answer := admissionAnswer{Warnings: response.Warnings}
	if !response.Allowed {
		answer.Denials = denials(response.Result)
	} else if len(response.Patch) > 0 {
		patch, err := jsonpatch.DecodePatch(response.Patch)
		if err == nil {
			answer.After, err = patch.Apply(object)
		}
		if err != nil {
			return "", fmt.Errorf("the webhook's patch does not apply: %w", err)
		}
	}
	return jsonText(answer), nil
}

func denials(status *metav1.Status) (all []denial) {
	if status == nil {
		status = &metav1.Status{}
	}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			all = append(all, denial{cause.Field, cause.Message})
		}
	}
	if len(all) > 0 {
		return all
	}
	return []denial{{Message: cmp.Or(status.Message, string(status.Reason), "the webhook denied the request")}}
}
