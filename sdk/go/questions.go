package tholepin

import "time"

// Questions declares what a controller asks the API server. No change of an answer brings a
// reconcile, so use [Plan.RequeueAfter].
type Questions struct {
	// Tokens names the ServiceAccounts for [Snapshot.Token]. "*" stands for any.
	Tokens []string `json:"tokens,omitempty"`
	// AccessReviews allows [Snapshot.ReviewAccess].
	AccessReviews bool `json:"accessReviews,omitempty"`
	// PodLogs allows [Snapshot.PodLog].
	PodLogs bool `json:"podLogs,omitempty"`
}

// declared is nil if there are no questions, so that the manifest leaves the field out.
func (q Questions) declared() *Questions {
	if len(q.Tokens) == 0 && !q.AccessReviews && !q.PodLogs {
		return nil
	}
	return &q
}

// TokenRequest asks for a token of a ServiceAccount. Only Name is required.
type TokenRequest struct {
	Name string `json:"name"`
	// Namespace is by default that of the reconciled object.
	Namespace         string   `json:"namespace,omitempty"`
	Audiences         []string `json:"audiences,omitempty"`
	ExpirationSeconds int64    `json:"expirationSeconds,omitempty"`
}

// Token is a token of a ServiceAccount.
type Token struct {
	Token               string    `json:"token"`
	ExpirationTimestamp time.Time `json:"expirationTimestamp"`
}

// Token gives a new token, or nil if the ServiceAccount does not exist. Ask only when the stored one
// is about to expire, or the plan will write on every reconcile.
func (s *Snapshot) Token(request TokenRequest) *Token {
	return readOption[Token](s.host.Token(write(request)))
}

// AccessReview is the spec of a SubjectAccessReview. It has one of the two sorts of attributes.
type AccessReview struct {
	User                  string                `json:"user,omitempty"`
	Groups                []string              `json:"groups,omitempty"`
	UID                   string                `json:"uid,omitempty"`
	Extra                 map[string][]string   `json:"extra,omitempty"`
	ResourceAttributes    ResourceAttributes    `json:"resourceAttributes,omitzero"`
	NonResourceAttributes NonResourceAttributes `json:"nonResourceAttributes,omitzero"`
}

// ResourceAttributes describes a request for objects. An empty Namespace means all namespaces.
type ResourceAttributes struct {
	Verb        string `json:"verb,omitempty"`
	Group       string `json:"group,omitempty"`
	Version     string `json:"version,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Name        string `json:"name,omitempty"`
	// FieldSelector and LabelSelector have rawSelector or requirements, as in Kubernetes' API.
	FieldSelector Object `json:"fieldSelector,omitempty"`
	LabelSelector Object `json:"labelSelector,omitempty"`
}

// NonResourceAttributes describes a request for a path, such as /healthz.
type NonResourceAttributes struct {
	Verb string `json:"verb,omitempty"`
	Path string `json:"path,omitempty"`
}

// AccessDecision is the status of a SubjectAccessReview.
type AccessDecision struct {
	Allowed bool `json:"allowed"`
	// Denied says that an authorizer refused, rather than that none allowed.
	Denied          bool   `json:"denied,omitempty"`
	Reason          string `json:"reason,omitempty"`
	EvaluationError string `json:"evaluationError,omitempty"`
}

// ReviewAccess asks whether someone may do something.
func (s *Snapshot) ReviewAccess(review AccessReview) AccessDecision {
	return *read[AccessDecision](s.host.ReviewAccess(write(review)))
}

// PodLogRequest asks for the end of a container's log. Only the pod's Name is required.
type PodLogRequest struct {
	Name string `json:"name"`
	// Namespace is by default that of the reconciled object.
	Namespace string `json:"namespace,omitempty"`
	Container string `json:"container,omitempty"`
	// TailLines is 100 by default.
	TailLines int `json:"tailLines,omitempty"`
	// Previous asks for the log of the container's run before its last restart.
	Previous bool `json:"previous,omitempty"`
}

// PodLog gives the end of a container's log. There is none if the pod does not exist, or that
// container has not run.
func (s *Snapshot) PodLog(request PodLogRequest) (log string, exists bool) {
	return s.host.PodLog(write(request))
}
