package plan

// A Kind is one of the standard's collective operations.
type Kind uint8

// The collectives. Alltoallv also serves Alltoallw, and Neighbor serves every
// neighbourhood collective.
const (
	Barrier Kind = iota
	Bcast
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Rooted // MPI_Reduce
	Allreduce
	ReduceScatterBlock
	ReduceScatter
	Scan
	Exscan
	Neighbor
)

// Idle is the Root of a rank that takes no part in a rooted collective of an
// intercommunicator.
const Idle = -1

// A Shape is all that the plan of a regular collective depends on, and so is the key under
// which plans are cached. The choice of algorithm uses only the fields that are the same
// on every rank: not Rank, InPlace or First.
//
// In an intercommunicator the local group is ranks 0 to Size-1 and the remote group
// follows it; Root and the peers of steps are numbered so.
type Shape struct {
	Kind        Kind
	InPlace     bool // this rank's input lies in Dst, where the standard puts it, and Src is absent
	Commutative bool
	Shared      bool // the ranks are on one host and may use a board
	Crowded     bool // Shared, and the host has more ranks than processors
	First       bool // in an intercommunicator, true in just one of the two groups
	Rank, Size  int
	Remote      int // the size of the remote group, or 0
	Root        int
	// Bytes is the whole buffer of Bcast, Rooted, Allreduce, Scan and Exscan, and one
	// rank's block of Gather, Scatter, Allgather, Alltoall and ReduceScatterBlock.
	// For Allgatherv and ReduceScatter it is the sum of Blocks.Recv; else it is 0.
	Bytes int
	Unit  int // reductions may be cut only at multiples of Unit
}

// Blocks gives the irregular collectives their spans of Src and Dst, one for each peer.
// The single buffer of Gatherv, Scatterv and Allgatherv is a list of one. ReduceScatter
// has only Recv, whose spans cut up the input. Allgather and Alltoall on an
// intercommunicator, whose groups may differ in block size, come as their vector kinds.
type Blocks struct {
	Send, Recv []Span
	// Neighbor only: the rank that each span goes to or comes from, or a negative
	// number for none. A rank may appear twice and may be this one; the spans that
	// share a pair of ranks meet in the order of these lists.
	To, From []int
}
