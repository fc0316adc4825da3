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

var kindNames = [...]string{
	Barrier: "barrier", Bcast: "bcast", Gather: "gather", Gatherv: "gatherv",
	Scatter: "scatter", Scatterv: "scatterv", Allgather: "allgather", Allgatherv: "allgatherv",
	Alltoall: "alltoall", Alltoallv: "alltoallv", Rooted: "reduce", Allreduce: "allreduce",
	ReduceScatterBlock: "reduce_scatter_block", ReduceScatter: "reduce_scatter",
	Scan: "scan", Exscan: "exscan", Neighbor: "neighbor",
}

// String returns the standard's name in lower case, such as "reduce_scatter".
func (k Kind) String() string { return kindNames[k] }

// Idle is the Root of a rank that takes no part in a rooted collective of an
// intercommunicator.
const Idle = -1

// A Shape is all that the plan of a regular collective depends on, and so is the key under
// which plans are cached. The choice of algorithm uses only the fields that are the same
// on every rank: not Rank, InPlace or First.
//
// In an intercommunicator the local group is ranks 0 to Size-1 and the remote group
// follows it; Root and the peers of steps are numbered so.
//
// The buffer of Bcast is Dst, which the root only reads. Scatter and Scatterv in place are
// the exception to InPlace: the root's block stays in Src, and Dst is absent. Alltoall and
// Alltoallv are in place on every rank or on none.
type Shape struct {
	Kind        Kind
	InPlace     bool // this rank's input lies in Dst, where the standard puts it, and Src is absent
	Commutative bool
	Shared      bool // the ranks are on one host and may use a board
	Crowded     bool // Shared, and the host has more ranks than processors
	First       bool // in an intercommunicator, true in just one of the two groups
	Lopsided    bool // in Allgatherv, one block has at least half of the bytes
	Rank, Size  int
	Remote      int // the size of the remote group, or 0
	Root        int
	// Bytes is the whole buffer of Bcast, Rooted, Allreduce, Scan and Exscan, and one
	// rank's block of Gather, Scatter, Allgather, Alltoall and ReduceScatterBlock.
	// For Allgatherv and ReduceScatter it is the sum of Blocks.Recv; else it is 0.
	Bytes int
	Unit  int // reductions may be cut only at multiples of Unit
	// Hosts is nil if the ranks are on one host, or form an intercommunicator.
	Hosts *Hosts
}

// Input returns the area that holds this rank's operand of a reduction or an all-to-all.
func (s *Shape) Input() Area {
	if s.InPlace {
		return Dst
	}
	return Src
}

// Piece returns the most bytes within limit at which a reduction may be cut, and at least
// one Unit.
func (s *Shape) Piece(limit int) int {
	unit := max(s.Unit, 1)
	return max(limit-limit%unit, unit)
}

// ahead returns the rank n places further round the ring; n may be as low as -Size.
func (s *Shape) ahead(n int) int { return (s.Rank + n + s.Size) % s.Size }

// peers returns the first rank and the number of ranks that the blocks of a buffer belong to.
func (s *Shape) peers() (first, n int) {
	if s.Remote > 0 {
		return s.Size, s.Remote
	}
	return 0, s.Size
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
