package handler

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/core/attr"
	"github.com/tutti-mpi/tutti/internal/fault"
)

var keys attr.Keys

// worldAttributes holds the predefined attributes, which the program reads through pointers.
var worldAttributes struct {
	tagUB, host, io, wtimeIsGlobal, appnum, lastUsedCode, universe int32
}

// predefinedAttribute returns nil for an attribute that is not set.
func predefinedAttribute(std int) *int32 {
	switch a := &worldAttributes; {
	case std == stdTagUb:
		return &a.tagUB
	case std == stdHost:
		return &a.host
	case std == stdIo:
		return &a.io
	case std == stdWtimeIsGlobal:
		return &a.wtimeIsGlobal
	case std == stdAppnum && a.appnum >= 0:
		return &a.appnum
	case std == stdUniverseSize:
		return universeSize()
	case std == stdLastusedcode:
		return &a.lastUsedCode
	}
	return nil
}

func createKeyval(kind attr.Owner, copyFunction, deleteFunction, extra address) (int, error) {
	var callbacks attr.Callbacks
	if uintptr(copyFunction) == library.DupFn {
		callbacks.Copy = attr.Dup
	} else if copyFunction != 0 {
		callbacks.Copy = func(object uintptr, key int, value uintptr) (uintptr, bool, error) {
			copied, keep, code := bridge.CopyAttribute(uintptr(copyFunction), int(object), key, uintptr(extra), value)
			return copied, keep, callbackError(code)
		}
	}
	if deleteFunction != 0 {
		callbacks.Delete = func(object uintptr, key int, value uintptr) error {
			return callbackError(bridge.Invoke(uintptr(deleteFunction), int(object), key, int(value), int(extra)))
		}
	}
	return keys.Create(kind, cells.counting(callbacks))
}

// findKey finds a key that the program made.
func findKey(kind attr.Owner, keyval int) (*attr.Key, error) {
	if c, predefined := keyvalConstants.find(keyval); predefined {
		return nil, fault.New(fault.Keyval, "keyval is %s", c.name)
	}
	return keys.Find(kind, keyval)
}

func freeKeyval(kind attr.Owner, keyval int) (int, error) {
	if _, err := findKey(kind, keyval); err != nil {
		return 0, err
	}
	return keyvalConstants.out(stdKeyvalInvalid), keys.Free(kind, keyval)
}

// An attributed is embedded, in place of object, in what can have attributes.
type attributed struct {
	object
	attributes attr.Cache
}

func (a *attributed) setAttribute(kind attr.Owner, keyval int, value address) error {
	cells.use(uintptr(value), 1)
	key, err := findKey(kind, keyval)
	if err == nil {
		err = a.attributes.Set(uintptr(a.word()), key, uintptr(value))
	}
	if err != nil {
		cells.use(uintptr(value), -1)
	}
	return err
}

func (a *attributed) getAttribute(kind attr.Owner, keyval int, out address) (bool, error) {
	key, err := findKey(kind, keyval)
	if err != nil {
		return false, err
	}
	value, found := a.attributes.Get(key)
	return storeAttribute(out, value, found)
}

func storeAttribute(out address, value uintptr, found bool) (bool, error) {
	if out == 0 {
		return false, nullPointer("attribute_val")
	}
	if found {
		out.set(8, int(value))
	}
	return found, nil
}

func (a *attributed) deleteAttribute(kind attr.Owner, keyval int) error {
	key, err := findKey(kind, keyval)
	if err != nil {
		return err
	}
	return a.attributes.Delete(uintptr(a.word()), key)
}

// clearAttributes runs the delete callbacks of an object that is being freed.
func (a *attributed) clearAttributes() error { return a.attributes.Clear(uintptr(a.word())) }

// copyAttributes runs the copy callbacks for a duplicate. The caller holds a handle to
// that, since a failure deletes the copies again.
func (a *attributed) copyAttributes(to *attributed) error {
	return a.attributes.CopyTo(uintptr(a.word()), &to.attributes, uintptr(to.word()))
}

func mpiCommCreateKeyval(copyFunction, deleteFunction, extra address) (int, error) {
	return createKeyval(attr.Comm, copyFunction, deleteFunction, extra)
}

func mpiTypeCreateKeyval(copyFunction, deleteFunction, extra address) (int, error) {
	return createKeyval(attr.Type, copyFunction, deleteFunction, extra)
}

func mpiWinCreateKeyval(copyFunction, deleteFunction, extra address) (int, error) {
	return createKeyval(attr.Win, copyFunction, deleteFunction, extra)
}

func mpiCommFreeKeyval(keyval int) (int, error) { return freeKeyval(attr.Comm, keyval) }
func mpiTypeFreeKeyval(keyval int) (int, error) { return freeKeyval(attr.Type, keyval) }
func mpiWinFreeKeyval(keyval int) (int, error)  { return freeKeyval(attr.Win, keyval) }

func mpiCommSetAttr(c *Comm, keyval int, value address) error {
	return c.setAttribute(attr.Comm, keyval, value)
}

func mpiTypeSetAttr(t *Type, keyval int, value address) error {
	return t.setAttribute(attr.Type, keyval, value)
}

func mpiCommGetAttr(c *Comm, keyval int, out address) (bool, error) {
	if key, ok := keyvalConstants.find(keyval); ok && key.std >= stdTagUb && key.std <= stdUniverseSize {
		value := predefinedAttribute(key.std)
		return storeAttribute(out, uintptr(unsafe.Pointer(value)), value != nil)
	}
	return c.getAttribute(attr.Comm, keyval, out)
}

func mpiTypeGetAttr(t *Type, keyval int, out address) (bool, error) {
	return t.getAttribute(attr.Type, keyval, out)
}

func mpiCommDeleteAttr(c *Comm, keyval int) error { return c.deleteAttribute(attr.Comm, keyval) }
func mpiTypeDeleteAttr(t *Type, keyval int) error { return t.deleteAttribute(attr.Type, keyval) }
