package handler

import (
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/core/attr"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// An attribute is a pointer in C and an integer in Fortran. C reads one that Fortran has
// set as a pointer to the integer, so that is what is stored: the address of a cell.
var cells cellSet

// A cell lives as long as some object has it as an attribute.
type cell struct {
	value int // first; its low half is the int that C expects after MPI_ATTR_PUT
	uses  int
}

type cellSet struct {
	mu        sync.Mutex
	byAddress map[uintptr]*cell
}

// add returns the attribute for a Fortran integer.
func (s *cellSet) add(value int) uintptr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAddress == nil {
		s.byAddress = map[uintptr]*cell{}
	}
	c := &cell{value: value}
	attribute := uintptr(unsafe.Pointer(c))
	s.byAddress[attribute] = c
	return attribute
}

// integer returns what Fortran reads from an attribute: the address itself, if C has set it.
func (s *cellSet) integer(attribute uintptr) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byAddress[attribute]; c != nil {
		return c.value
	}
	return int(attribute)
}

// use counts the objects that have an attribute, if it is a cell.
func (s *cellSet) use(attribute uintptr, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byAddress[attribute]; c != nil {
		if c.uses += change; c.uses == 0 {
			delete(s.byAddress, attribute)
		}
	}
}

// counting returns callbacks that do what the given ones do, and keep count of the cells.
func (s *cellSet) counting(given attr.Callbacks) attr.Callbacks {
	counted := attr.Callbacks{Delete: func(object uintptr, key int, value uintptr) error {
		if given.Delete != nil {
			if err := given.Delete(object, key, value); err != nil {
				return err
			}
		}
		s.use(value, -1)
		return nil
	}}
	if given.Copy != nil {
		counted.Copy = func(object uintptr, key int, value uintptr) (uintptr, bool, error) {
			copied, keep, err := given.Copy(object, key, value)
			if keep && err == nil {
				s.use(copied, 1)
			}
			return copied, keep, err
		}
	}
	return counted
}

func mpiXFortranAttrToC(value int) (address, error) { return address(cells.add(value)), nil }

func mpiXFortranAttrFromC(keyval int, attribute address) (int, error) {
	switch key, predefined := keyvalConstants.find(keyval); {
	case !predefined:
		return cells.integer(uintptr(attribute)), nil
	case key.std == stdWinBase:
		return int(attribute), nil
	case attribute == 0:
		return 0, nullPointer("attribute_val")
	case key.std == stdWinSize:
		return attribute.get(8), nil
	}
	return attribute.get(4), nil
}

// mpiXFortranCreateKeyval makes a key whose callbacks are Fortran's. Their values have size bytes.
func mpiXFortranCreateKeyval(owner, size int, copyFunction, deleteFunction address, extra int) (int, error) {
	owners := []attr.Owner{attr.Comm, attr.Type, attr.Win}
	switch {
	case owner < 0 || owner >= len(owners) || size != 4 && size != 8:
		return 0, fault.New(fault.Arg, "owner is %d and size %d", owner, size)
	case copyFunction == 0 || deleteFunction == 0:
		return 0, nullPointer("a callback")
	}
	narrow := func(value int) int {
		if size == 4 {
			return int(int32(value))
		}
		return value
	}
	return keys.Create(owners[owner], cells.counting(attr.Callbacks{
		Copy: func(object uintptr, key int, value uintptr) (uintptr, bool, error) {
			in := cells.integer(value)
			args := bridge.InvokeFortran(uintptr(copyFunction), [7]int{int(object), key, extra, in})
			out, keep, err := narrow(args[4]), int32(args[5]) != 0, callbackError(int(int32(args[6])))
			if keep && err == nil && out != narrow(in) { // an equal copy keeps its language
				value = cells.add(out)
			}
			return value, keep, err
		},
		Delete: func(object uintptr, key int, value uintptr) error {
			args := bridge.InvokeFortran(uintptr(deleteFunction), [7]int{int(object), key, cells.integer(value), extra})
			return callbackError(int(int32(args[4])))
		},
	}))
}
