package table

import "strings"

// A Family is a set of kinds that are converted alike.
type Family int

// The families.
const (
	Number  Family = iota // an integer that means the same in both ABIs
	Flag                  // an int that is true or false
	Enum                  // an int whose values depend on the ABI
	Handle                // an MPI object
	Buffer                // the address of message data
	Address               // any other pointer, which the handler interprets
	String                // a NUL-terminated input
	Status                // an MPI_Status
	Opaque                // only declared: no handler takes it yet
)

// A Kind is the type of a parameter, with what C does not say about it.
type Kind struct {
	Name   string
	Family Family
	C      string // the C type; %s, if present, is where the parameter's name goes
	LargeC string // the C type in a large-count form, if it differs
}

var kinds = map[string]Kind{
	"int":    {C: "int"},
	"level":  {C: "const int"},
	"fint":   {C: "MPI_Fint"},
	"count":  {C: "int", LargeC: "MPI_Count"},
	"disp":   {C: "int", LargeC: "MPI_Aint"},
	"size":   {C: "MPI_Aint", LargeC: "MPI_Count"},
	"aint":   {C: "MPI_Aint"},
	"offset": {C: "MPI_Offset"},
	"large":  {C: "MPI_Count"},
	"bool":   {Family: Flag, C: "int"},

	"dest":         {Family: Enum, C: "int"}, // a rank or MPI_PROC_NULL
	"source":       {Family: Enum, C: "int"}, // or also MPI_ANY_SOURCE
	"root":         {Family: Enum, C: "int"}, // a rank, MPI_ROOT or MPI_PROC_NULL
	"anytag":       {Family: Enum, C: "int"},
	"thread":       {Family: Enum, C: "int"},
	"comparison":   {Family: Enum, C: "int"},
	"topology":     {Family: Enum, C: "int"},
	"split":        {Family: Enum, C: "int"},
	"order":        {Family: Enum, C: "int"},
	"distribution": {Family: Enum, C: "int"},
	"combiner":     {Family: Enum, C: "int"},
	"typeclass":    {Family: Enum, C: "int"},
	"lock":         {Family: Enum, C: "int"},
	"seek":         {Family: Enum, C: "int"},

	"Comm":       {Family: Handle, C: "MPI_Comm"},
	"Errhandler": {Family: Handle, C: "MPI_Errhandler"},
	"File":       {Family: Handle, C: "MPI_File"},
	"Group":      {Family: Handle, C: "MPI_Group"},
	"Info":       {Family: Handle, C: "MPI_Info"},
	"Message":    {Family: Handle, C: "MPI_Message"},
	"Op":         {Family: Handle, C: "MPI_Op"},
	"Request":    {Family: Handle, C: "MPI_Request"},
	"Session":    {Family: Handle, C: "MPI_Session"},
	"Type":       {Family: Handle, C: "MPI_Datatype"},
	"Win":        {Family: Handle, C: "MPI_Win"},

	"send":       {Family: Buffer, C: "const void *%s"},
	"recv":       {Family: Buffer, C: "void *%s"},
	"ptr":        {Family: Address, C: "void *%s"}, // as an output, still declared void *
	"cptr":       {Family: Address, C: "const void *%s"},
	"text":       {Family: Address, C: "char *%s"},
	"rootstring": {Family: Address, C: "const char *%s"}, // a string that counts only at the root
	"argc":       {Family: Address, C: "int *%s"},
	"argv":       {Family: Address, C: "char *%s[]"},
	"argvs":      {Family: Address, C: "char ***%s"},
	"ranges":     {Family: Address, C: "int %s[][3]"},
	"weights":    {Family: Address, C: "const int *%s"}, // or MPI_UNWEIGHTED, or MPI_WEIGHTS_EMPTY
	"outweights": {Family: Address, C: "int *%s"},       // the same, to be filled in
	"string":     {Family: String, C: "const char *%s"},
	"status":     {Family: Status, C: "MPI_Status"},

	"double":     {Family: Opaque, C: "double"},
	"amode":      {Family: Number, C: "int"},
	"assert":     {Family: Number, C: "int"},
	"f08_status": {Family: Opaque, C: "MPI_F08_status"},
	"...":        {Family: Opaque, C: "..."},
}

// kindNamed also knows two open sets: callbacks, named by their C type, and the
// types of the tool interface.
func kindNamed(name string) (Kind, bool) {
	kind, ok := kinds[name]
	switch {
	case strings.HasPrefix(name, "MPI_"):
		kind, ok = Kind{Family: Address, C: name + " *%s"}, true
	case strings.HasPrefix(name, "T_"):
		kind, ok = Kind{Family: Address, C: "MPI_" + name}, true
	}
	kind.Name = name
	return kind, ok
}
