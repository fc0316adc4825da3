// Package layout_test checks the rules on which package may import which.
package layout_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tutti-mpi/tutti"

// layers lists the source tree from the top down. A package may import those
// of its own layer and of the layers below. The first folder that holds a
// package decides its layer.
var layers = [][]string{
	{"bench", "examples", "test"},
	{"cmd"},
	{"capi"},
	{"mpi"},
	{"tool"},
	{"internal/core"},
	{"internal/engine"},
	{"launch"},
	{"internal/wireup"},
	{"internal/transport"},
	{"rendezvous", "pmi"},
	{"internal"},
}

// A listing is what go list says of a package, leaving out its tests.
type listing struct {
	ImportPath string
	Standard   bool
	CgoFiles   []string
	Imports    []string
	Deps       []string
}

// list returns the module's packages and all that they depend on, by path.
func list(t *testing.T) map[string]listing {
	t.Helper()
	cmd := exec.Command("go", "list", "-deps", "-json=ImportPath,Standard,CgoFiles,Imports,Deps", module+"/...")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=1")
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]listing{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listing
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[p.ImportPath] = p
	}
	return packages
}

// within reports whether the import path is tree or lies under it.
func within(path, tree string) bool { return strings.HasPrefix(path+"/", tree+"/") }

// layerOf returns the index in layers of one of our packages, or -1.
func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return within(path, module+"/"+folder) })
	})
}

func TestImportsPointDown(t *testing.T) {
	for path, p := range list(t) {
		if !within(path, module) {
			continue
		}
		if layerOf(path) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		for _, imported := range p.Imports {
			if within(imported, module) && layerOf(imported) < layerOf(path) {
				t.Errorf("%s imports %s, which is above it", path, imported)
			}
		}
	}
}

func TestLauncherDoesNotNeedTheEngine(t *testing.T) {
	for path, p := range list(t) {
		if within(path, module+"/launch") && slices.Contains(p.Deps, module+"/internal/engine") {
			t.Errorf("%s depends on the engine", path)
		}
	}
}

func TestGoAPINeedsNoCgoAndNoOutsideModule(t *testing.T) {
	packages := list(t)
	for path, p := range packages {
		if !within(path, module+"/mpi") {
			continue
		}
		for _, needed := range append(p.Deps, path) {
			switch dep := packages[needed]; {
			case dep.Standard: // builds with or without cgo
			case len(dep.CgoFiles) > 0:
				t.Errorf("%s needs cgo, through %s", path, needed)
			case !within(needed, module) && !within(needed, "golang.org/x"):
				t.Errorf("%s depends on %s", path, needed)
			}
		}
	}
}
