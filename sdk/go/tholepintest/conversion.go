package tholepintest

import (
	"fmt"
	"slices"

	tholepin "tholepin.dev/sdk"
)

// Convert calls the plugin's conversion from the version of object to that of kind. Unlike the host, it
// does not chain conversions. The config may be nil.
func Convert[T any](plugin tholepin.Registration, config, object any, kind tholepin.Kind[T]) (*T, error) {
	seen, err := newFake(plugin, Snapshot{Object: object, Config: config})
	if err != nil {
		return nil, err
	}
	wanted := conversion{seen.object.Text("kind"), seen.object.Text("apiVersion"), kind.APIVersion}
	entry := slices.Index(seen.manifest.Conversions, wanted)
	if entry < 0 {
		return nil, fmt.Errorf("tholepintest: the plugin has no conversion from %s to %s", kindName(seen.object), kind.APIVersion)
	}
	objects := []string{seen.Object()}
	if err := plugin.Convert(entry, seen.config, objects); err != nil {
		return nil, err
	}

	converted := parse[tholepin.Object](objects[0])
	metadata, _ := seen.object["metadata"].(map[string]any)
	if metadata == nil {
		metadata = map[string]any{}
	}
	if changed, ok := converted["metadata"].(map[string]any); ok {
		for _, field := range []string{"labels", "annotations"} {
			if metadata[field] = changed[field]; changed[field] == nil {
				delete(metadata, field)
			}
		}
	}
	converted["apiVersion"], converted["kind"], converted["metadata"] = kind.APIVersion, kind.Kind, metadata
	return tholepin.Convert[*T](converted)
}
