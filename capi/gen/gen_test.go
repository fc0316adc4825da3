package main

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/capi/table"
)

func load(t *testing.T) *table.Table {
	t.Helper()
	loaded, err := table.Load()
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	generated, err := sourceFiles(load(t), "../..")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range generated {
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run make generate", path)
		}
	}
}

// A misspelt handler would otherwise leave its function unsupported without a word.
func TestEveryHandlerHasAFunction(t *testing.T) {
	handlers, err := findHandlers("../handler")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range load(t).Entries(table.MPICH) {
		delete(handlers, handlerName(entry.Function))
	}
	for name := range handlers {
		if strings.HasPrefix(name, "mpi") {
			t.Errorf("%s serves no function", name)
		}
	}
}
