package handler

import (
	"math"
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// abi describes the binary interface of the attached library. Handlers work with the
// standard ABI's constants, whichever it is.
var abi struct {
	mpich           bool
	handleWidth     int
	inPlace         address
	bufferAutomatic address
	statusIgnore    address
	statusSize      int
	statusPublic    int // the offset of MPI_SOURCE, MPI_TAG and MPI_ERROR in a status
	statusPrivate   int // the offset of its count and cancelled flag
}

func chooseABI(mpich bool) {
	abi.mpich = mpich
	if mpich {
		abi.handleWidth = 4
		abi.inPlace, abi.bufferAutomatic, abi.statusIgnore = ^address(0), ^address(1), 1
		abi.statusSize, abi.statusPublic, abi.statusPrivate = 20, 8, 0
	} else {
		abi.handleWidth = 8
		abi.inPlace, abi.bufferAutomatic, abi.statusIgnore = 1, 2, 0
		abi.statusSize, abi.statusPublic, abi.statusPrivate = 32, 0, 12
	}
	// The numbers are those that MPICH's ABI gives to each kind of handle.
	comms.prepare(1, commConstants, fault.Comm)
	groups.prepare(2, groupConstants, fault.Group)
	types.prepare(3, typeConstants, fault.Type)
	files.prepare(4, fileConstants, fault.File)
	files.width = 8 // MPI_File is a pointer in both ABIs
	errhandlers.prepare(5, errhandlerConstants, fault.Errhandler)
	ops.prepare(6, opConstants, fault.Op)
	infos.prepare(7, infoConstants, fault.Info)
	wins.prepare(8, winConstants, fault.Win)
	messages.prepare(10, messageConstants, fault.Request)
	requests.prepare(11, requestConstants, fault.Request)
	sessions.prepare(14, sessionConstants, fault.Session)
	comms.answers, types.answers = &library.Comms, &library.Types
}

// absent is the value of a constant in an ABI that lacks it.
const absent = math.MinInt

// A constant is a row of capi/table/constants.txt.
type constant struct {
	name       string
	std, mpich int
}

// value is the constant as the program knows it.
func (c constant) value() int {
	if abi.mpich {
		return c.mpich
	}
	return c.std
}

// constants is a section of that table.
type constants []constant

// out returns the program's value for a standard one. It leaves other numbers alone.
func (set constants) out(std int) int {
	for _, c := range set {
		if c.std == std {
			return c.value()
		}
	}
	return std
}

// find returns the constant that has the program's value.
func (set constants) find(value int) (constant, bool) {
	for _, c := range set {
		if c.value() == value {
			return c, true
		}
	}
	return constant{}, false
}

// limit returns the program's value of a constant such as MPI_MAX_INFO_KEY.
func limit(name string) int {
	for _, c := range limitConstants {
		if c.name == name {
			return c.value()
		}
	}
	panic("no constant " + name)
}

// An enumeration converts a kind of int argument between the program's ABI and the standard one.
type enumeration struct {
	named constants
	plain int         // numbers from this one up stand for themselves
	class fault.Class // of any other number
}

var (
	undefined = constant{"MPI_UNDEFINED", stdUndefined, stdUndefined}

	destValues   = enumeration{rankConstants.only(stdProcNull), 0, fault.Rank}
	sourceValues = enumeration{rankConstants.only(stdProcNull, stdAnySource), 0, fault.Rank}
	rootValues   = enumeration{rankConstants.only(stdProcNull, stdRoot), 0, fault.Root}
	anytagValues = enumeration{anytagConstants, 0, fault.Tag}

	threadValues       = enumeration{threadConstants, math.MaxInt, fault.Arg}
	comparisonValues   = enumeration{comparisonConstants, math.MaxInt, fault.Arg}
	topologyValues     = enumeration{topologyConstants, math.MaxInt, fault.Arg}
	splitValues        = enumeration{append(constants{undefined}, splitConstants...), math.MaxInt, fault.Arg}
	orderValues        = enumeration{orderConstants, math.MaxInt, fault.Arg}
	distributionValues = enumeration{distributionConstants, math.MaxInt, fault.Arg}
	combinerValues     = enumeration{combinerConstants, math.MaxInt, fault.Arg}
	lockValues         = enumeration{lockConstants, math.MaxInt, fault.Locktype}
	seekValues         = enumeration{seekConstants, math.MaxInt, fault.Arg}
	typeclassValues    = enumeration{typeclassConstants, math.MaxInt, fault.Arg}
)

// only returns the constants that have the given standard values.
func (set constants) only(values ...int) constants {
	var chosen constants
	for _, c := range set {
		if slices.Contains(values, c.std) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// in converts the argument called name.
func (e *enumeration) in(value int, name string) (int, error) {
	if value >= e.plain {
		return value, nil
	}
	return e.lookUp(value, name)
}

func (e *enumeration) lookUp(value int, name string) (int, error) {
	if c, ok := e.named.find(value); ok {
		return c.std, nil
	}
	return 0, fault.New(e.class, "%s is %d", name, value)
}

// out converts a result.
func (e *enumeration) out(std int) int {
	if std >= e.plain {
		return std
	}
	return e.named.out(std)
}

// load converts the first n elements of an array.
func (e *enumeration) load(a array, n int) ([]int, error) {
	values, err := loadNumbers(a, n)
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = e.in(values[i], a.name)
	}
	return values, err
}
