package controllerruntime

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// hostCache reads the host's shared caches.
type hostCache struct {
	call      *call
	scheme    *runtime.Scheme
	mapper    *mapper
	apiReader client.Reader
	refuse    func(format string, arguments ...any) error

	indexes map[indexName]client.IndexerFunc
	// isWhole says of each watched kind whether any watch needs more than its metadata.
	isWhole map[schema.GroupVersionKind]bool
	// starting is the watch whose source is being started.
	starting *watch
}

// indexName has the Go type too, since typed, unstructured and metadata-only objects have separate indexes.
type indexName struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
	field  string
}

func isPartial(object runtime.Object) bool {
	_, isPartial := object.(*metav1.PartialObjectMetadata)
	return isPartial
}

// lacks says whether the host keeps less of this kind than object needs.
func (c *hostCache) lacks(kind schema.GroupVersionKind, object runtime.Object) bool {
	isWhole, isWatched := c.isWhole[kind]
	return isWatched && !isWhole && !isPartial(object)
}

// decodeLike reads an object into a new value of the same Go type as example.
func decodeLike(example runtime.Object, text []byte) (client.Object, error) {
	object := reflect.New(reflect.TypeOf(example).Elem()).Interface().(client.Object)
	if err := utiljson.Unmarshal(text, object); err != nil {
		return nil, fmt.Errorf("%s does not fit the type %T: %w", client.ObjectKeyFromObject(object), object, err)
	}
	return object, nil
}

func (c *hostCache) Get(ctx context.Context, key client.ObjectKey, out client.Object, options ...client.GetOption) error {
	kind, err := apiutil.GVKForObject(out, c.scheme)
	switch {
	case err != nil:
		return err
	case c.call.snapshot == nil:
		return errNoCluster
	case c.lacks(kind, out):
		return c.apiReader.Get(ctx, key, out, options...)
	}
	text, exists := "", false
	if key.Name != "" {
		text, exists = c.call.snapshot.Get(jsonText(objectName{kindName: nameOf(kind), Namespace: key.Namespace, Name: key.Name}), "{}")
	}
	if !exists {
		if _, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			return err
		}
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
	}
	object, err := decodeLike(out, []byte(text))
	if err == nil {
		reflect.ValueOf(out).Elem().Set(reflect.ValueOf(object).Elem())
	}
	return err
}

type listOptions struct {
	Namespace     string      `json:"namespace,omitempty"`
	AllNamespaces bool        `json:"allNamespaces,omitempty"`
	Labels        string      `json:"labels,omitempty"`
	Index         *indexMatch `json:"index,omitempty"`
}

type indexMatch struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// itemOf gives the kind of a list's items, and a value of their Go type.
func (c *hostCache) itemOf(list client.ObjectList) (schema.GroupVersionKind, runtime.Object, error) {
	kind, err := apiutil.GVKForObject(list, c.scheme)
	if err != nil {
		return kind, nil, err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	switch list.(type) {
	case runtime.Unstructured:
		return kind, &unstructured.Unstructured{}, nil
	case *metav1.PartialObjectMetadataList:
		return kind, &metav1.PartialObjectMetadata{}, nil
	}
	item, err := c.scheme.New(kind)
	return kind, item, err
}

func (c *hostCache) List(ctx context.Context, out client.ObjectList, given ...client.ListOption) error {
	kind, item, err := c.itemOf(out)
	options := (&client.ListOptions{LabelSelector: labels.Everything()}).ApplyOptions(given)
	switch {
	case err != nil:
		return err
	case c.call.snapshot == nil:
		return errNoCluster
	case c.lacks(kind, item):
		return c.apiReader.List(ctx, out, given...)
	case options.Continue != "":
		return errors.New("the cache cannot continue a list: use the API reader")
	}
	indexed, err := c.indexedTerms(kind, item, options.FieldSelector)
	if err != nil {
		return err
	}
	query := listOptions{Namespace: options.Namespace, AllNamespaces: options.Namespace == ""}
	// The host compares no numbers. The loop below applies the whole selector.
	if selector := options.LabelSelector.String(); !strings.ContainsAny(selector, "<>") {
		query.Labels = selector
	}
	if len(indexed) > 0 {
		query.Index = &indexed[0].indexMatch
	}

	texts := c.call.snapshot.List(jsonText(nameOf(kind)), jsonText(query))
	if len(texts) == 0 {
		if _, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			return err
		}
	}
	var items []runtime.Object
	for _, text := range texts {
		if options.Limit > 0 && int64(len(items)) >= options.Limit {
			break
		}
		object, err := decodeLike(item, []byte(text))
		if err != nil {
			return err
		}
		if c.hasIndexValues(kind, object, indexed) && options.LabelSelector.Matches(labels.Set(object.GetLabels())) {
			items = append(items, object)
		}
	}
	return meta.SetList(out, items)
}

type indexedTerm struct {
	indexMatch
	values client.IndexerFunc
}

func (c *hostCache) indexedTerms(kind schema.GroupVersionKind, item runtime.Object, selector fields.Selector) ([]indexedTerm, error) {
	if selector == nil {
		return nil, nil
	}
	var terms []indexedTerm
	for _, term := range selector.Requirements() {
		if term.Operator == selection.NotEquals {
			return nil, fmt.Errorf("the cache cannot list %s by %s!=: use the API reader", kind.Kind, term.Field)
		}
		values, exists := c.indexes[indexName{kind, reflect.TypeOf(item), term.Field}]
		if !exists {
			return nil, fmt.Errorf("%s has no index %s: add it with IndexField in the set-up", kind.Kind, term.Field)
		}
		name := reflect.TypeOf(item).Elem().Name() + "/" + term.Field
		terms = append(terms, indexedTerm{indexMatch{name, term.Value}, values})
	}
	return terms, nil
}

// hasIndexValues also tells the host the values under the first index, so that later lists leave out the
// objects that do not match.
func (c *hostCache) hasIndexValues(kind schema.GroupVersionKind, object client.Object, terms []indexedTerm) bool {
	for i, term := range terms {
		values := term.values(object)
		if i == 0 {
			name := objectName{kindName: nameOf(kind), Namespace: object.GetNamespace(), Name: object.GetName()}
			c.call.direct.NoteIndex(jsonText(name), term.Name, jsonText(append([]string{}, values...)))
		}
		if !slices.Contains(values, term.Value) {
			return false
		}
	}
	return true
}

func (c *hostCache) IndexField(_ context.Context, object client.Object, field string, values client.IndexerFunc) error {
	kind, err := apiutil.GVKForObject(object, c.scheme)
	if err != nil {
		return err
	}
	name := indexName{kind, reflect.TypeOf(object), field}
	if _, exists := c.indexes[name]; exists {
		return fmt.Errorf("%s already has the index %s", kind.Kind, field)
	}
	if c.indexes == nil {
		c.indexes = map[indexName]client.IndexerFunc{}
	}
	c.indexes[name] = values
	return nil
}
