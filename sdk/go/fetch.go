package tholepin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tholepin.dev/sdk/internal/codec"
)

// Request is an HTTP request to an endpoint. It is not that of net/http, which would double the
// size of every plugin.
type Request struct {
	// Method is GET by default.
	Method string
	// Path starts with a slash, is percent-encoded, and lies below the operator's base URL.
	Path string
	// URL takes the place of Path. It is a whole URL, which the operator's allow must cover.
	URL string
	// Query and Header are sent in the order of their names. They take url.Values and http.Header.
	Query, Header map[string][]string
	Body          []byte
	// JSON, if set, is sent as the body, with its content type.
	JSON any
}

// Response is an HTTP reply, whatever its status.
type Response struct {
	StatusCode int
	// Header has its names in lower case.
	Header map[string][]string
	Body   []byte
}

// OK says whether the status is one of success, 200 to 299.
func (r *Response) OK() bool { return r.StatusCode/100 == 2 }

// HeaderValue gives the first value of a header, whatever the case of name, or "".
func (r *Response) HeaderValue(name string) string {
	return cmp.Or(r.Header[strings.ToLower(name)]...)
}

// JSON reads the body into what target points to, and keeps integers exact.
func (r *Response) JSON(target any) error { return codec.Decoder{}.Unmarshal(string(r.Body), target) }

// Fetch sends a request to an endpoint that the plugin declares, and waits for the reply. The error
// says why none came. This is the one effect outside the plan.
func (s *Snapshot) Fetch(endpoint string, request Request) (*Response, error) {
	head := struct {
		Method  string      `json:"method,omitempty"`
		Path    *string     `json:"path"`
		URL     string      `json:"url,omitempty"`
		Query   [][2]string `json:"query"`
		Headers [][2]string `json:"headers"`
	}{URL: request.URL, Query: pairs(request.Query), Headers: pairs(request.Header)}
	if request.Path != "" || request.URL == "" {
		head.Path = &request.Path
	}
	if request.Method != "GET" {
		head.Method = request.Method
	}
	if request.JSON != nil {
		body, err := codec.Marshal(request.JSON)
		if err != nil {
			return nil, Permanent("%s: cannot write the body as JSON: %w", request.name(endpoint), err)
		}
		request.Body = []byte(body)
		if !slices.ContainsFunc(head.Headers, func(h [2]string) bool { return strings.EqualFold(h[0], "content-type") }) {
			head.Headers = append(head.Headers, [2]string{"content-type", "application/json"})
		}
	}
	reply, err := s.host.Fetch(endpoint, write(head), request.Body)
	if err != nil {
		return nil, err
	}
	response := &Response{StatusCode: reply.Status, Header: map[string][]string{}, Body: reply.Body}
	for _, header := range reply.Headers {
		response.Header[header[0]] = append(response.Header[header[0]], header[1])
	}
	return response, nil
}

// FetchJSON is [Snapshot.Fetch] for a reply in JSON. A status outside 200 to 299 is a
// [*StatusError], and an empty body gives the zero T.
func FetchJSON[T any](snapshot *Snapshot, endpoint string, request Request) (T, error) {
	var value T
	response, err := snapshot.Fetch(endpoint, request)
	switch {
	case err != nil:
		return value, err
	case !response.OK():
		return value, &StatusError{Response: response, request: request.name(endpoint)}
	case len(response.Body) == 0:
		return value, nil
	}
	if err := response.JSON(&value); err != nil {
		return value, fmt.Errorf("%s: the reply does not fit the type %T: %w", request.name(endpoint), value, err)
	}
	return value, nil
}

// StatusError is a reply that is not a success. Its message leaves out the body, which may hold a
// secret and would reach an Event.
type StatusError struct {
	*Response
	request string
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s: status %d", e.request, e.StatusCode) }

func (r Request) name(endpoint string) string {
	return endpoint + ": " + cmp.Or(r.Method, "GET") + " " + cmp.Or(r.Path, hostOf(r.URL))
}

// hostOf leaves out the rest of a URL, since a webhook's path, query or user may be a secret.
func hostOf(url string) string {
	_, authority, _ := strings.Cut(url, "://")
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	return authority[strings.LastIndex(authority, "@")+1:]
}

func pairs(values map[string][]string) [][2]string {
	var all [][2]string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			all = append(all, [2]string{name, value})
		}
	}
	return all
}
