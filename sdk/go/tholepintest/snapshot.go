package tholepintest

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/internal/host"
)

// fake answers reads from a Snapshot.
type fake struct {
	given    Snapshot
	config   string
	manifest declarations
	// entry counts the manifest's controllers or its webhooks, and declared is the one that is called.
	entry             int
	declared          controller
	object, previous  tholepin.Object
	children, objects []tholepin.Object
	random            *rand.Rand
	log               []string
}

type declarations struct {
	Endpoints   []tholepin.Object
	Controllers []controller
	Admission   []controller
	Conversions []conversion
}

type conversion struct{ Kind, From, To string }

// controller is what a controller or an admission webhook declares.
type controller struct {
	// Type is mutating or validating, and empty for a controller.
	Type                string
	For                 tholepin.Object
	Owns, Reads, Writes []tholepin.Object
	Questions           tholepin.Questions
}

// refusal is the panic by which the fake ends a call, as the host does.
type refusal struct{ error }

func refuse(format string, arguments ...any) refusal {
	return refusal{tholepin.Permanent(format, arguments...).WithReason("InvalidRead")}
}

func (f *fake) refuseWebhook(action string) {
	if f.declared.Type != "" {
		panic(refuse("a webhook cannot %s: do that in a controller", action))
	}
}

// catchRefusal, when deferred, turns a refusal into the call's error.
func catchRefusal(err *error) {
	switch value := recover().(type) {
	case nil:
	case refusal:
		*err = value.error
	default:
		panic(value)
	}
}

func (f *fake) Controller() int { return f.entry }
func (f *fake) Object() string  { return text(f.object) }
func (f *fake) Config() string  { return f.config }

func (f *fake) State() string {
	if f.given.State == "" && f.object.Lookup("metadata", "deletionTimestamp") != nil {
		return string(tholepin.Deleting)
	}
	return string(cmp.Or(f.given.State, tholepin.Live))
}

func (f *fake) Previous() (string, bool) { return text(f.previous), f.previous != nil }

func (f *fake) LastFailure() (string, bool) {
	return text(f.given.LastFailure), f.given.LastFailure != nil
}

func (f *fake) FailedWrites() []string { return texts(f.given.FailedWrites) }

func (f *fake) Children(kindText string) []string {
	kind := parse[tholepin.Object](kindText)
	if !isPattern(kind) {
		return texts(f.childrenOf(kind))
	}
	var found []tholepin.Object
	for _, child := range f.children {
		entry := declaration(f.declared.Owns, child)
		if entry != nil && matches(kind, child) && selects(entry["selector"], child) {
			found = append(found, cached(entry, child))
		}
	}
	slices.SortStableFunc(found, func(a, b tholepin.Object) int { return cmp.Compare(kindName(a), kindName(b)) })
	return texts(found)
}

func (f *fake) childrenOf(kind tholepin.Object) []tholepin.Object {
	f.refuseWebhook("read children")
	return visible(f.children, kind, f.declared.Owns, "controller's Owns")
}

func (f *fake) objectsOf(kind tholepin.Object) []tholepin.Object {
	c := f.declared
	if c.Type != "" {
		return visible(f.objects, kind, c.Reads, "webhook's Reads")
	}
	return visible(f.objects, kind, slices.Concat(c.Reads, c.Owns, c.Writes, []tholepin.Object{c.For}), "controller's Reads")
}

// visible gives the objects of a kind as its declaration lets the plugin see them.
func visible(objects []tholepin.Object, kind tholepin.Object, declared []tholepin.Object, list string) (found []tholepin.Object) {
	entry := declaration(declared, kind)
	if entry == nil {
		panic(refuse("cannot read %s: add it to the %s", kindName(kind), list))
	}
	for _, object := range objects {
		if sameKind(object, kind) && selects(entry["selector"], object) {
			found = append(found, cached(entry, object))
		}
	}
	return found
}

// cached gives as much of an object as the host keeps for this entry of the manifest.
func cached(entry, object tholepin.Object) tholepin.Object {
	if object == nil || entry["cache"] != string(tholepin.CacheMetadata) {
		return object
	}
	return tholepin.Object{"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]}
}

func (f *fake) Outdated(wantedText, options string) bool {
	wanted := parse[tholepin.Object](wantedText)
	child := f.find(f.childrenOf(wanted), wanted.Namespace(), wanted.Name())
	if child == nil || parse[tholepin.Object](options)["strategy"] == string(tholepin.CreateOnly) {
		return false
	}
	if parse[tholepin.Object](options)["strategy"] == string(tholepin.ByMetadata) {
		wanted = tholepin.Object{"metadata": wanted["metadata"]}
	}
	delete(wanted, "status")
	return !holds(map[string]any(child), map[string]any(wanted))
}

func (f *fake) Get(referenceText, _ string) (string, bool) {
	reference := parse[tholepin.Object](referenceText)
	found := f.find(f.objectsOf(reference), reference.Text("namespace"), reference.Text("name"))
	return text(found), found != nil
}

func (f *fake) find(objects []tholepin.Object, namespace, name string) tholepin.Object {
	for _, object := range objects {
		if object.Name() == name && f.isIn(object, namespace) {
			return object
		}
	}
	return nil
}

func (f *fake) isIn(object tholepin.Object, namespace string) bool {
	namespace = cmp.Or(namespace, f.object.Namespace())
	return namespace == "" || object.Namespace() == "" || object.Namespace() == namespace
}

func (f *fake) List(kind, optionsText string) []string {
	options := parse[tholepin.Object](optionsText)
	fields, _ := options["fields"].(map[string]any)
	return texts(slices.DeleteFunc(f.objectsOf(parse[tholepin.Object](kind)), func(object tholepin.Object) bool {
		for path, value := range fields {
			if !holds(object.Lookup(strings.Split(path, ".")...), value) {
				return true
			}
		}
		inScope := options["allNamespaces"] == true || f.isIn(object, options.Text("namespace"))
		return !inScope || !selects(options["labels"], object)
	}))
}

func (f *fake) Fetch(endpoint, requestText string, body []byte) (host.Response, error) {
	f.refuseWebhook("call an endpoint")
	if !slices.ContainsFunc(f.manifest.Endpoints, func(e tholepin.Object) bool { return e["name"] == endpoint }) {
		panic(refuse("cannot call %s: add it to the plugin's Endpoints", endpoint))
	}
	answer := f.given.Endpoints[endpoint]
	if answer == nil {
		panic(refuse("tholepintest: nothing answers for %s: add it to Snapshot.Endpoints", endpoint))
	}
	request := parse[struct {
		Method, Path, URL string
		Query, Headers    [][2]string
	}](requestText)
	response, err := answer(tholepin.Request{
		Method: cmp.Or(request.Method, "GET"),
		Path:   request.Path,
		URL:    request.URL,
		Query:  byName(request.Query),
		Header: byName(request.Headers),
		Body:   body,
	})
	reply := host.Response{Status: cmp.Or(response.StatusCode, 200), Body: response.Body}
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		for _, value := range response.Header[name] {
			reply.Headers = append(reply.Headers, [2]string{strings.ToLower(name), value})
		}
	}
	return reply, err
}

func byName(pairs [][2]string) map[string][]string {
	values := map[string][]string{}
	for _, pair := range pairs {
		values[pair[0]] = append(values[pair[0]], pair[1])
	}
	return values
}

func (f *fake) Now() time.Time {
	if f.given.Now.IsZero() {
		return time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return f.given.Now
}

func (f *fake) Random(length int) []byte {
	bytes := make([]byte, length)
	for i := range bytes {
		bytes[i] = byte(f.random.Uint32())
	}
	return bytes
}

func (f *fake) Log(level host.Level, message string) {
	f.log = append(f.log, [...]string{"debug", "info", "warn", "error"}[level]+": "+message)
}

func texts[T any](objects []T) []string {
	all := make([]string, len(objects))
	for i, object := range objects {
		all[i] = text(object)
	}
	return all
}
