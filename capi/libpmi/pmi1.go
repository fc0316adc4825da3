//nolint:revive // the names are C's
package main

import "C"

import "unsafe"

// maxPort is the room that PMI_Lookup_name may assume: MPICH's MPI_MAX_PORT_NAME.
const maxPort = 256

func constant(out *C.int, value C.int) C.int {
	if out == nil {
		return result(invalidArg)
	}
	*out = value
	return 0
}

//export PMI_Init
func PMI_Init(spawned *C.int) C.int {
	if rc := constant(spawned, 0); rc != 0 {
		return rc
	}
	return result(initialize())
}

//export PMI_Initialized
func PMI_Initialized(flag *C.int) C.int { return constant(flag, PMI2_Initialized()) }

//export PMI_Finalize
func PMI_Finalize() C.int { return with(finalize) }

//export PMI_Abort
func PMI_Abort(exitCode C.int, message *C.char) C.int {
	abort(int(exitCode), message)
	return result(failed)
}

//export PMI_Get_size
func PMI_Get_size(size *C.int) C.int { return answer(size, (*member).size) }

//export PMI_Get_rank
func PMI_Get_rank(rank *C.int) C.int { return answer(rank, (*member).rank) }

//export PMI_Get_universe_size
func PMI_Get_universe_size(size *C.int) C.int { return answer(size, (*member).size) }

//export PMI_Get_appnum
func PMI_Get_appnum(appNum *C.int) C.int { return answer(appNum, (*member).appNum) }

//export PMI_Get_clique_size
func PMI_Get_clique_size(size *C.int) C.int { return answer(size, (*member).localSize) }

//export PMI_Get_clique_ranks
func PMI_Get_clique_ranks(ranks *C.int, room C.int) C.int {
	return with(func(m *member) error {
		if int(room) < m.localSize() {
			return invalidLength
		}
		out := unsafe.Slice(ranks, room)[:0]
		for rank, host := range m.Hosts {
			if host == m.Hosts[m.rank()] {
				out = append(out, C.int(rank))
			}
		}
		return nil
	}, unsafe.Pointer(ranks))
}

//export PMI_Get_id
func PMI_Get_id(id *C.char, room C.int) C.int { return jobName(id, room) }

//export PMI_Get_kvs_domain_id
func PMI_Get_kvs_domain_id(id *C.char, room C.int) C.int { return jobName(id, room) }

//export PMI_Get_id_length_max
func PMI_Get_id_length_max(length *C.int) C.int { return constant(length, maxName) }

//export PMI_KVS_Get_my_name
func PMI_KVS_Get_my_name(name *C.char, room C.int) C.int { return jobName(name, room) }

//export PMI_KVS_Get_name_length_max
func PMI_KVS_Get_name_length_max(length *C.int) C.int { return constant(length, maxName) }

//export PMI_KVS_Get_key_length_max
func PMI_KVS_Get_key_length_max(length *C.int) C.int { return constant(length, maxKey) }

//export PMI_KVS_Get_value_length_max
func PMI_KVS_Get_value_length_max(length *C.int) C.int { return constant(length, maxValue) }

//export PMI_KVS_Put
func PMI_KVS_Put(space, key, value *C.char) C.int { return put(key, value) }

//export PMI_KVS_Commit
func PMI_KVS_Commit(space *C.char) C.int { return with(func(*member) error { return nil }) }

//export PMI_Barrier
func PMI_Barrier() C.int { return with(fence) }

//export PMI_KVS_Get
func PMI_KVS_Get(space, key, value *C.char, room C.int) C.int {
	return with(func(m *member) error {
		text, ok := m.get(C.GoString(key))
		if !ok {
			return failed
		}
		return setText(value, room, text)
	}, unsafe.Pointer(key), unsafe.Pointer(value))
}

//export PMI_Publish_name
func PMI_Publish_name(service, port *C.char) C.int { return publish(service, port) }

//export PMI_Unpublish_name
func PMI_Unpublish_name(service *C.char) C.int { return unpublish(service) }

//export PMI_Lookup_name
func PMI_Lookup_name(service, port *C.char) C.int { return lookup(service, port, maxPort) }

//export PMI_Spawn_multiple
func PMI_Spawn_multiple() C.int { return result(errNoLauncher) }
