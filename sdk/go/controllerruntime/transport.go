package controllerruntime

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// apiTransport passes client-go's requests to the host.
type apiTransport struct {
	call         *call
	mapper       *mapper
	fieldManager string
}

type apiRequest struct {
	kindName
	Verb        string            `json:"verb"`
	Namespace   string            `json:"namespace,omitempty"`
	Name        string            `json:"name,omitempty"`
	Subresource string            `json:"subresource,omitempty"`
	PatchType   string            `json:"patchType,omitempty"`
	Options     map[string]string `json:"options,omitempty"`
}

var patchTypes = map[types.PatchType]string{
	types.MergePatchType:          "merge",
	types.JSONPatchType:           "json",
	types.StrategicMergePatchType: "strategic",
	types.ApplyYAMLPatchType:      "apply",
}

// For each method, the verb with a name and the verb without one.
var verbs = map[string][2]string{
	http.MethodGet:    {"get", "list"},
	http.MethodPost:   {"create", "create"},
	http.MethodPut:    {"update", "update"},
	http.MethodPatch:  {"patch", "patch"},
	http.MethodDelete: {"delete", "deletecollection"},
}

// parsePath gives the resource that a path of the API is about, and a request with the rest of that path.
func parsePath(path string) (resource schema.GroupVersionResource, request apiRequest, err error) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case len(parts) > 2 && parts[0] == "api":
		resource.Version, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		resource.Group, resource.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return resource, request, fmt.Errorf("a plugin cannot request %s: ask the manager's RESTMapper which kinds there are", path)
	}
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		request.Namespace, parts = parts[1], parts[2:]
	}
	resource.Resource = parts[0]
	if len(parts) > 1 {
		request.Name, request.Subresource = parts[1], strings.Join(parts[2:], "/")
	}
	return resource, request, nil
}

func (t *apiTransport) RoundTrip(sent *http.Request) (*http.Response, error) {
	body, err := bodyOf(sent)
	if err != nil {
		return nil, err
	}
	if t.call.direct == nil {
		return nil, errNoCluster
	}
	resource, request, err := parsePath(sent.URL.Path)
	if err != nil {
		return nil, err
	}
	kind, err := t.mapper.KindFor(resource)
	if err != nil {
		return nil, err
	}
	request.kindName, request.Verb, request.Options = nameOf(kind), verbs[sent.Method][0], map[string]string{}
	if request.Name == "" {
		request.Verb = verbs[sent.Method][1]
	}
	for name, values := range sent.URL.Query() {
		request.Options[name] = values[0]
	}
	if kind.GroupKind() == (schema.GroupKind{Kind: "Pod"}) && request.Subresource == "log" {
		return t.podLog(sent, request), nil
	}
	if sent.Method != http.MethodGet && sent.Method != http.MethodDelete {
		request.Options["fieldManager"] = cmp.Or(request.Options["fieldManager"], t.fieldManager)
	}
	request.PatchType = patchTypes[types.PatchType(sent.Header.Get("Content-Type"))]
	if request.PatchType == "apply" && !bytes.HasPrefix(body, []byte(`{"`)) {
		if body, err = yaml.YAMLToJSON(body); err != nil {
			return nil, err
		}
	}

	code, reply := t.call.direct.Request(jsonText(request), body)
	response := newResponse(sent, code, strings.NewReader(reply))
	response.Header.Set("Content-Type", runtime.ContentTypeJSON)
	// With this header, client-go waits and tries again.
	var status metav1.Status
	if code == http.StatusTooManyRequests && json.Unmarshal([]byte(reply), &status) == nil && status.Details != nil {
		if seconds := status.Details.RetryAfterSeconds; seconds > 0 {
			response.Header.Set("Retry-After", strconv.Itoa(int(seconds)))
		}
	}
	return response, nil
}

func (t *apiTransport) podLog(sent *http.Request, request apiRequest) *http.Response {
	// The host's limit on a log's size comes first.
	const wholeLog = "1000000"
	question := map[string]any{
		"namespace": request.Namespace,
		"name":      request.Name,
		"tailLines": json.Number(cmp.Or(request.Options["tailLines"], wholeLog)),
		"previous":  request.Options["previous"] == "true",
	}
	if container := request.Options["container"]; container != "" {
		question["container"] = container
	}
	if log, exists := t.call.snapshot.PodLog(jsonText(question)); exists {
		return newResponse(sent, http.StatusOK, strings.NewReader(log))
	}
	return newResponse(sent, http.StatusNotFound, strings.NewReader(""))
}

// endpointTransport sends any other request to one of the plugin's endpoints.
type endpointTransport struct {
	call     *call
	endpoint string
}

func (t *endpointTransport) RoundTrip(sent *http.Request) (*http.Response, error) {
	body, err := bodyOf(sent)
	if err != nil {
		return nil, err
	}
	if t.call.snapshot == nil {
		return nil, errNoCluster
	}
	headers := [][2]string{}
	for _, name := range sortedKeys(sent.Header) {
		for _, value := range sent.Header[name] {
			headers = append(headers, [2]string{name, value})
		}
	}
	request := map[string]any{"method": sent.Method, "url": sent.URL.String(), "headers": headers}
	reply, err := t.call.snapshot.Fetch(t.endpoint, jsonText(request), body)
	if err != nil {
		return nil, err
	}
	response := newResponse(sent, reply.Status, bytes.NewReader(reply.Body))
	for _, header := range reply.Headers {
		response.Header.Add(header[0], header[1])
	}
	return response, nil
}

func bodyOf(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	return io.ReadAll(request.Body)
}

func newResponse(request *http.Request, code int, body io.Reader) *http.Response {
	return &http.Response{
		Request:       request,
		StatusCode:    code,
		Status:        strconv.Itoa(code) + " " + http.StatusText(code),
		Header:        http.Header{},
		Body:          io.NopCloser(body),
		ContentLength: -1,
	}
}
