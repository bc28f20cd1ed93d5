package controllerruntime

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/yaml"

	tholepin "tholepin.dev/sdk"
)

// manifestFiles is what a plugin's YAML says.
type manifestFiles struct {
	crds []tholepin.CRD
	// defined has the kind of each of those CRDs.
	defined  map[schema.GroupResource]schema.GroupKind
	rules    []rbacv1.PolicyRule
	webhooks []configuredWebhook
	kinds    kindTable
	err      error
}

type configuredWebhook struct {
	admissionv1.MutatingWebhook
	mutates bool
}

// kindTable leads from RBAC's names to the kinds that the plugin knows.
type kindTable struct {
	byResource map[schema.GroupResource]schema.GroupKind
	// versions has the most stable one first.
	versions map[schema.GroupKind][]string
}

// document has the fields of a CRD, a role and a webhook configuration that matter here.
type document struct {
	Kind string `json:"kind"`
	Spec struct {
		Group string `json:"group"`
		Names struct {
			Kind   string `json:"kind"`
			Plural string `json:"plural"`
		} `json:"names"`
	} `json:"spec"`
	Rules    []rbacv1.PolicyRule           `json:"rules"`
	Webhooks []admissionv1.MutatingWebhook `json:"webhooks"`
}

func sortedKeys[K cmp.Ordered, V any](members map[K]V) []K { return slices.Sorted(maps.Keys(members)) }

// manifestFiles reads the files once, and only in a call that needs them.
func (m *hostedManager) manifestFiles() *manifestFiles {
	if m.files == nil {
		m.files = readFiles(m.plugin)
	}
	return m.files
}

func (m *hostedManager) knownKinds() kindTable { return m.manifestFiles().kinds }

func readFiles(plugin Plugin) *manifestFiles {
	files := &manifestFiles{rules: slices.Clone(plugin.Rules), defined: map[schema.GroupResource]schema.GroupKind{}}
	for _, crd := range plugin.CRDs {
		files.err = errors.Join(files.err, files.read("CRDs", []byte(crd.Text), crd.Group))
	}
	if plugin.Manifests != nil {
		files.err = errors.Join(files.err, fs.WalkDir(plugin.Manifests, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || (path.Ext(name) != ".yaml" && path.Ext(name) != ".yml") {
				return err
			}
			text, err := fs.ReadFile(plugin.Manifests, name)
			if err != nil {
				return err
			}
			return files.read(name, text, "")
		}))
	}
	files.kinds = newKindTable(plugin, files.defined)
	return files
}

func (f *manifestFiles) read(name string, text []byte, group string) error {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))))
	for {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = f.add(text, group)
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", name, err)
		}
	}
}

func (f *manifestFiles) add(text []byte, group string) error {
	// Parsing a CRD's schema would take seconds, and its names usually come first.
	var found document
	head, _, isCut := bytes.Cut(text, []byte("\n  versions:"))
	if err := yaml.Unmarshal(head, &found); err != nil {
		return err
	}
	if isCut && (found.Kind == "" || found.Spec.Group == "" || found.Spec.Names.Plural == "") {
		if err := yaml.Unmarshal(text, &found); err != nil {
			return err
		}
	}
	switch found.Kind {
	case "CustomResourceDefinition":
		f.crds = append(f.crds, tholepin.CRD{Text: string(text), Group: group})
		group = cmp.Or(group, found.Spec.Group)
		f.defined[schema.GroupResource{Group: group, Resource: found.Spec.Names.Plural}] = schema.GroupKind{Group: group, Kind: found.Spec.Names.Kind}
	case "Role", "ClusterRole":
		f.rules = append(f.rules, found.Rules...)
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		for _, webhook := range found.Webhooks {
			f.webhooks = append(f.webhooks, configuredWebhook{webhook, strings.HasPrefix(found.Kind, "Mutating")})
		}
	case "":
	default:
		return fmt.Errorf("it holds a %s: keep only CRDs, roles and webhook configurations there", found.Kind)
	}
	return nil
}

func newKindTable(plugin Plugin, defined map[schema.GroupResource]schema.GroupKind) kindTable {
	table := kindTable{map[schema.GroupResource]schema.GroupKind{}, map[schema.GroupKind][]string{}}
	for _, kind := range slices.Concat(slices.Collect(maps.Keys(plugin.Scheme.AllKnownTypes())), plugin.Kinds) {
		groupKind := kind.GroupKind()
		if kind.Version == runtime.APIVersionInternal || strings.HasSuffix(kind.Kind, "Options") ||
			slices.Contains(table.versions[groupKind], kind.Version) {
			continue
		}
		table.versions[groupKind] = append(table.versions[groupKind], kind.Version)
		guessed, singular := meta.UnsafeGuessKindToResource(kind)
		// The guess is wrong for such kinds as Gateway and Mailbox.
		for _, plural := range []string{guessed.Resource, singular.Resource + "s", singular.Resource + "es"} {
			table.byResource[schema.GroupResource{Group: kind.Group, Resource: plural}] = groupKind
		}
	}
	maps.Copy(table.byResource, defined)
	for _, versions := range table.versions {
		slices.SortFunc(versions, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
	}
	return table
}
