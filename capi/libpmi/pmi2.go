//nolint:revive // the names are C's
package main

import "C"

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/keyspace"
	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/pmi"
)

//export PMI2_Init
func PMI2_Init(spawned, size, rank, appNum *C.int) C.int {
	if size == nil || rank == nil || appNum == nil {
		return result(invalidArg)
	}
	if rc := PMI_Init(spawned); rc != 0 {
		return rc
	}
	return PMI_Get_size(size) | PMI_Get_rank(rank) | PMI_Get_appnum(appNum)
}

//export PMI2_Initialized
func PMI2_Initialized() C.int {
	if current.Load() == nil {
		return 0
	}
	return 1
}

//export PMI2_Finalize
func PMI2_Finalize() C.int { return with(finalize) }

//export PMI2_Abort
func PMI2_Abort(everyone C.int, message *C.char) C.int { return PMI_Abort(1, message) }

//export PMI2_Job_GetId
func PMI2_Job_GetId(id *C.char, room C.int) C.int { return jobName(id, room) }

//export PMI2_Job_GetRank
func PMI2_Job_GetRank(rank *C.int) C.int { return answer(rank, (*member).rank) }

//export PMI2_Info_GetSize
func PMI2_Info_GetSize(size *C.int) C.int { return answer(size, (*member).localSize) }

//export PMI2_KVS_Put
func PMI2_KVS_Put(key, value *C.char) C.int { return put(key, value) }

//export PMI2_KVS_Fence
func PMI2_KVS_Fence() C.int { return with(fence) }

//export PMI2_KVS_Get
func PMI2_KVS_Get(job *C.char, source C.int, key, value *C.char, room C.int, length *C.int) C.int {
	return with(func(m *member) error {
		text, ok := m.get(C.GoString(key))
		if !ok {
			return failed
		}
		if *length = C.int(len(text)); *length >= room { // a negative length says that it was cut
			*length, text = -*length, text[:max(room-1, 0)]
		}
		return setText(value, room, text)
	}, unsafe.Pointer(key), unsafe.Pointer(value), unsafe.Pointer(length))
}

// nodeService is the published name that holds an attribute of this host.
func (m *member) nodeService(key string) string {
	return fmt.Sprint(m.Layout.Name, "/", m.Hosts[m.rank()], "/", key)
}

//export PMI2_Info_PutNodeAttr
func PMI2_Info_PutNodeAttr(key, value *C.char) C.int {
	return with(func(m *member) error {
		name, text := C.GoString(key), C.GoString(value)
		if err := checkPair(name, text); err != nil {
			return err
		}
		_ = m.Unpublish(forever, m.nodeService(name)) // an earlier value, if there is one
		return m.Publish(forever, m.nodeService(name), text)
	}, unsafe.Pointer(key), unsafe.Pointer(value))
}

// An attribute finds a value, or returns mpi.ErrName.
type attribute func(m *member, key string) (string, error)

func nodeAttribute(m *member, key string) (string, error) {
	return m.Lookup(forever, m.nodeService(key))
}

func awaitedAttribute(m *member, key string) (string, error) {
	return m.AwaitValue(forever, m.nodeService(key))
}

func jobAttribute(m *member, key string) (string, error) {
	if value, ok := m.get(key); ok && (key == pmi.MappingKey || key == "universeSize") {
		return value, nil
	}
	return "", mpi.ErrName
}

// fetch hands an attribute's value to store, if it has one.
func (find attribute) fetch(key *C.char, found *C.int, store func(string) error, required ...unsafe.Pointer) C.int {
	return with(func(m *member) error {
		text, err := find(m, C.GoString(key))
		if *found = 0; errors.Is(err, mpi.ErrName) {
			return nil
		} else if err != nil {
			return err
		}
		*found = 1
		return store(text)
	}, append(required, unsafe.Pointer(key), unsafe.Pointer(found))...)
}

func (find attribute) text(key, value *C.char, room C.int, found *C.int) C.int {
	return find.fetch(key, found, func(text string) error { return setText(value, room, text) }, unsafe.Pointer(value))
}

func (find attribute) numbers(key *C.char, array *C.int, room C.int, length, found *C.int) C.int {
	return find.fetch(key, found, func(text string) error {
		words := strings.Split(text, ",")
		*length = min(C.int(len(words)), max(room, 0))
		for i, word := range words[:*length] {
			n, err := strconv.ParseInt(word, 10, 32)
			if err != nil {
				return failed
			}
			unsafe.Slice(array, room)[i] = C.int(n)
		}
		return nil
	}, unsafe.Pointer(array), unsafe.Pointer(length))
}

//export PMI2_Info_GetNodeAttr
func PMI2_Info_GetNodeAttr(key, value *C.char, room C.int, found *C.int, wait C.int) C.int {
	if wait != 0 {
		return attribute(awaitedAttribute).text(key, value, room, found)
	}
	return attribute(nodeAttribute).text(key, value, room, found)
}

//export PMI2_Info_GetNodeAttrIntArray
func PMI2_Info_GetNodeAttrIntArray(key *C.char, array *C.int, room C.int, length, found *C.int) C.int {
	return attribute(nodeAttribute).numbers(key, array, room, length, found)
}

//export PMI2_Info_GetJobAttr
func PMI2_Info_GetJobAttr(key, value *C.char, room C.int, found *C.int) C.int {
	return attribute(jobAttribute).text(key, value, room, found)
}

//export PMI2_Info_GetJobAttrIntArray
func PMI2_Info_GetJobAttrIntArray(key *C.char, array *C.int, room C.int, length, found *C.int) C.int {
	return attribute(jobAttribute).numbers(key, array, room, length, found)
}

//export PMI2_Nameserv_publish
func PMI2_Nameserv_publish(service *C.char, info unsafe.Pointer, port *C.char) C.int {
	return publish(service, port)
}

//export PMI2_Nameserv_lookup
func PMI2_Nameserv_lookup(service *C.char, info unsafe.Pointer, port *C.char, room C.int) C.int {
	return lookup(service, port, room)
}

//export PMI2_Nameserv_unpublish
func PMI2_Nameserv_unpublish(service *C.char, info unsafe.Pointer) C.int { return unpublish(service) }

//export PMIX_Ring
func PMIX_Ring(value *C.char, position, positions *C.int, left, right *C.char, room C.int) C.int {
	return with(func(m *member) error {
		m.collective.Lock()
		defer m.collective.Unlock()
		text := C.GoString(value)
		place, err := keyspace.Ring(forever, m.World(), pmi.Segment{Count: 1, Left: text, Right: text})
		if err != nil {
			return err
		}
		*position, *positions = C.int(place.Position), C.int(m.size())
		return errors.Join(setText(left, room, place.Left), setText(right, room, place.Right))
	}, unsafe.Pointer(value), unsafe.Pointer(position), unsafe.Pointer(positions), unsafe.Pointer(left), unsafe.Pointer(right))
}

//export PMI2_Job_Spawn
func PMI2_Job_Spawn() C.int { return result(errNoLauncher) }

//export PMI2_Job_Connect
func PMI2_Job_Connect() C.int { return result(errNoLauncher) }

//export PMI2_Job_Disconnect
func PMI2_Job_Disconnect() C.int { return result(errNoLauncher) }
