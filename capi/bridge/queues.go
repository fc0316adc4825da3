package bridge

/*
#include "layout.h"

struct tutti_queues tutti_queues = {TUTTI_QUEUES_VERSION};
*/
import "C"

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/engine"
)

var _ [unsafe.Sizeof(engine.Layout{})]byte = [C.sizeof_struct_tutti_layout]byte{}

// ShowQueues tells debuggers where the queues are.
func ShowQueues(l engine.Layout) { *(*engine.Layout)(unsafe.Pointer(&C.tutti_queues.layout)) = l }
