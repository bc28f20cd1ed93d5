package tholepin

// AdmissionRequest says who asks the API server for what, and takes a webhook's denials and warnings.
type AdmissionRequest struct {
	Operation Operation `json:"operation"`
	// Subresource is empty for a write to the object itself.
	Subresource Subresource `json:"subresource,omitempty"`
	// DryRun says that nothing will be stored.
	DryRun bool     `json:"dryRun"`
	User   UserInfo `json:"user"`

	denials  []Denial
	warnings []string
}

// Operation is what a request does to an object.
type Operation string

// The operations. A patch or an apply is a create or an update.
const (
	OperationCreate Operation = "CREATE"
	OperationUpdate Operation = "UPDATE"
	OperationDelete Operation = "DELETE"
)

// UserInfo is the user who sent a request, as the API server authenticated them.
type UserInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid,omitempty"`
	Groups   []string            `json:"groups"`
	Extra    map[string][]string `json:"extra,omitempty"`
}

// Denial is one reason to refuse a request.
type Denial struct {
	// Field is a path such as spec.schedule. It is empty if the denial is about no one field.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// Deny refuses the request. The handler goes on, and the client gets every denial.
func (r *AdmissionRequest) Deny(message string) { r.DenyField("", message) }

// DenyField is [AdmissionRequest.Deny] for the field at a path such as spec.schedule. If every
// denial names a field, the client gets a 422 that lists them, and else a 403.
func (r *AdmissionRequest) DenyField(field, message string) {
	r.denials = append(r.denials, Denial{field, message})
}

// Warn shows the client a warning, whether or not the request is allowed.
func (r *AdmissionRequest) Warn(message string) { r.warnings = append(r.warnings, message) }

func (r *AdmissionRequest) answer() Object {
	answer := Object{}
	if len(r.denials) > 0 {
		answer["denials"] = r.denials
	}
	if len(r.warnings) > 0 {
		answer["warnings"] = r.warnings
	}
	return answer
}
