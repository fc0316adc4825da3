package handler

import (
	"testing"

	"github.com/tutti-mpi/tutti/internal/core/attr"
)

func TestCellLivesAsLongAsItsAttributes(t *testing.T) {
	keyval, err := keys.Create(attr.Comm, cells.counting(attr.Callbacks{Copy: attr.Dup}))
	if err != nil {
		t.Fatal(err)
	}
	var original, duplicate attributed
	if original.setAttribute(attr.Type, keyval, address(cells.add(1))) == nil {
		t.Error("a key for communicators served a datatype")
	}
	attribute := cells.add(42)
	for _, err := range []error{
		original.setAttribute(attr.Comm, keyval, address(cells.add(2))),
		original.setAttribute(attr.Comm, keyval, address(attribute)),
		original.copyAttributes(&duplicate),
		original.clearAttributes(),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := cells.integer(attribute); got != 42 || len(cells.byAddress) != 1 {
		t.Errorf("the copy is %d, and there are %d cells", got, len(cells.byAddress))
	}
	if err := duplicate.clearAttributes(); err != nil || len(cells.byAddress) != 0 {
		t.Errorf("%d cells are left, and the error is %v", len(cells.byAddress), err)
	}
}
