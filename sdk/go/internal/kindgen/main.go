// Kindgen writes the packages under k8s/ from the type declarations of one version of k8s.io/api.
// It parses that module and does not compile it. Run it with go generate.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

// The stable API groups whose objects the API server stores.
var groups = []string{
	"admissionregistration/v1", "apps/v1", "autoscaling/v1", "autoscaling/v2", "batch/v1",
	"certificates/v1", "coordination/v1", "core/v1", "discovery/v1", "events/v1", "flowcontrol/v1",
	"networking/v1", "node/v1", "policy/v1", "rbac/v1", "resource/v1", "scheduling/v1", "storage/v1",
}

const metaPath = "k8s.io/apimachinery/pkg/apis/meta/v1"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: kindgen VERSION, in the folder k8s")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(version string) error {
	api, err := download("k8s.io/api@" + version)
	if err != nil {
		return err
	}
	machinery, err := download("k8s.io/apimachinery@" + version)
	if err != nil {
		return err
	}
	folders := map[string]string{metaPath: filepath.Join(machinery, "pkg/apis/meta/v1")}
	for _, group := range groups {
		folders[path.Join("k8s.io/api", group)] = filepath.Join(api, group)
	}
	all := sources{}
	for importPath, folder := range folders {
		if all[importPath], err = parse(importPath, folder); err != nil {
			return err
		}
	}
	for _, source := range all {
		for _, kind := range source.kinds() {
			all.translate(source, kind)
		}
	}
	for _, source := range all {
		if err := source.write(version); err != nil {
			return err
		}
	}
	return nil
}

func download(module string) (folder string, err error) {
	command := exec.Command("go", "mod", "download", "-json", module)
	// Outside the SDK's module, whose go.sum must stay empty.
	command.Dir = os.TempDir()
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("cannot download %s: %w\n%s", module, err, output)
	}
	var found struct{ Dir string }
	err = json.Unmarshal(output, &found)
	return found.Dir, err
}
