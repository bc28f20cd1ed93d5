package controllerruntime

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// conversionPath is where controller-runtime registers its one handler for all conversions.
const conversionPath = "/convert"

type conversionEntry struct {
	Kind string `json:"kind"`
	From string `json:"from"`
	To   string `json:"to"`
}

// conversions leads from each version to each other, for every kind that the handler can convert.
func (m *hostedManager) conversions() (entries []conversionEntry, err error) {
	if m.webhooks.handlers[conversionPath] == nil {
		return nil, nil
	}
	kinds := slices.SortedFunc(maps.Values(m.manifestFiles().defined), func(a, b schema.GroupKind) int {
		return cmp.Compare(a.String(), b.String())
	})
	for _, kind := range kinds {
		versions := m.knownKinds().versions[kind]
		if len(versions) < 2 || !m.converts(kind.WithVersion(versions[0])) {
			continue
		}
		for _, from := range versions {
			for _, to := range versions {
				if from != to {
					entries = append(entries, conversionEntry{kind.Kind, kind.Group + "/" + from, kind.Group + "/" + to})
				}
			}
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("the set-up registers a conversion webhook, and the plugin brings no CRD that it converts: add that CRD to Manifests")
	}
	return entries, nil
}

func (m *hostedManager) converts(kind schema.GroupVersionKind) bool {
	if _, isRegistered := m.converters.GetConverter(kind.GroupKind()); isRegistered {
		return true
	}
	object, err := m.plugin.Scheme.New(kind)
	if err != nil {
		return false
	}
	// The set-up has already failed for a kind whose conversions are incomplete.
	isConvertible, _ := conversion.IsConvertible(m.plugin.Scheme, object)
	return isConvertible
}

// convert puts each result in its object's place.
func (m *hostedManager) convert(entry int, objects []string) error {
	entries, err := m.conversions()
	if err != nil {
		return err
	}
	review := apiextensionsv1.ConversionReview{Request: &apiextensionsv1.ConversionRequest{DesiredAPIVersion: entries[entry].To}}
	for _, object := range objects {
		review.Request.Objects = append(review.Request.Objects, runtime.RawExtension{Raw: []byte(object)})
	}
	var response responseBuffer
	m.webhooks.handlers[conversionPath].ServeHTTP(&response, &http.Request{Body: io.NopCloser(strings.NewReader(jsonText(review)))})
	if err := json.Unmarshal(response.Bytes(), &review); err != nil {
		return err
	}
	if result := review.Response.Result; result.Status != metav1.StatusSuccess {
		return errors.New(result.Message)
	}
	for i, converted := range review.Response.ConvertedObjects {
		objects[i] = string(converted.Raw)
	}
	return nil
}

type responseBuffer struct{ bytes.Buffer }

func (*responseBuffer) Header() http.Header { return http.Header{} }
func (*responseBuffer) WriteHeader(int)     {}
