package plan

import (
	"iter"
	"slices"
	"strings"
)

// An Algorithm is one row of the table from which every collective is chosen. Needs and
// Suits may look only at what is the same on every rank.
type Algorithm struct {
	Name  string // unique among the rows of a Kind that agree in Inter
	Kind  Kind
	Inter bool              // for intercommunicators, and only for them
	Needs func(*Shape) bool // the preconditions, or nil for none
	Suits func(*Shape) bool // the thresholds, or nil for always
	Build func(*Builder, *Shape, *Blocks)
}

// Limits that keep scratch memory bounded and pipelines full, whatever the size of the data.
const (
	linkPiece  = 256 << 10 // what a stage of a pipeline handles at once
	stagePiece = 4 << 20   // what a rank holds for others at once
	window     = 32        // peers with which a rank has messages in flight
)

// The thresholds are where the cost formulas of neighbouring rows cross, for a link on which
// starting a message costs as much as sending about 16 KiB.
const (
	latencyBytes = 16 << 10
	tinyBlock    = 256
)

func commutative(s *Shape) bool { return s.Commutative }
func powerOfTwo(s *Shape) bool  { return s.Size&(s.Size-1) == 0 }
func small(s *Shape) bool       { return s.Bytes <= 2*latencyBytes || s.Size <= 2 }
func smallBlocks(s *Shape) bool { return s.Bytes <= latencyBytes }
func smallShares(s *Shape) bool { return s.Bytes <= latencyBytes*s.Size }
func fillsPipe(s *Shape) bool   { return s.Bytes >= linkPiece*s.Size }
func worthTree(s *Shape) bool   { return s.Size > 4 && s.Bytes <= latencyBytes/4 }
func worthBruck(s *Shape) bool  { return s.Size >= 8 && s.Bytes <= tinyBlock }

// worthRing also holds for a power of two, if the data is large and crosses a network: halving
// fills a link both ways at once, and reached 65% of its rate in the net rows of the benchmark.
func worthRing(s *Shape) bool {
	return !smallShares(s) && (!powerOfTwo(s) || !s.Shared && s.Bytes >= 4*latencyBytes*s.Size)
}

var messageAlgorithms = []Algorithm{
	{Kind: Barrier, Name: "binomial", Suits: func(s *Shape) bool { return s.Crowded }, Build: barrierBinomial},
	{Kind: Barrier, Name: "doubling", Needs: powerOfTwo, Build: barrierDoubling},
	{Kind: Barrier, Name: "dissemination", Build: barrierDissemination},

	{Kind: Bcast, Name: "binomial", Suits: small, Build: bcastBinomial},
	{Kind: Bcast, Name: "chain", Suits: func(s *Shape) bool { return s.Bytes >= chainPiece(s)*s.Size }, Build: bcastChain},
	{Kind: Bcast, Name: "ring", Suits: func(s *Shape) bool { return !smallShares(s) }, Build: bcastRing},
	{Kind: Bcast, Name: "bruck", Build: bcastBruck},

	{Kind: Gather, Name: "binomial", Suits: worthTree, Build: gatherBinomial},
	{Kind: Gather, Name: "linear", Build: gatherLinear},
	{Kind: Gatherv, Name: "linear", Build: gatherLinear},
	{Kind: Scatter, Name: "binomial", Suits: worthTree, Build: scatterBinomial},
	{Kind: Scatter, Name: "linear", Build: scatterLinear},
	{Kind: Scatterv, Name: "linear", Build: scatterLinear},

	{Kind: Allgather, Name: "doubling", Needs: powerOfTwo, Suits: smallBlocks, Build: allgatherDoubling},
	{Kind: Allgather, Name: "bruck", Suits: smallBlocks, Build: allgatherBruck},
	{Kind: Allgather, Name: "ring", Build: allgatherRing},
	{Kind: Allgatherv, Name: "bruck", Suits: func(s *Shape) bool { return s.Size > 3 && smallShares(s) }, Build: allgatherBruck},
	{Kind: Allgatherv, Name: "ring", Build: allgatherRing},

	{Kind: Alltoall, Name: "bruck", Suits: worthBruck, Build: alltoallBruck},
	{Kind: Alltoall, Name: "sliced", Suits: func(s *Shape) bool { return networked(s) && s.Size > 2 && !smallBlocks(s) }, Build: alltoallSliced},
	{Kind: Alltoall, Name: "linear", Suits: func(s *Shape) bool { return s.Bytes <= linkPiece }, Build: alltoallLinear},
	{Kind: Alltoall, Name: "pairwise", Build: alltoallPairwise},
	{Kind: Alltoallv, Name: "linear", Build: alltoallLinear},
	{Kind: Alltoallv, Name: "pairwise", Build: alltoallPairwise},

	{Kind: Rooted, Name: "binomial", Suits: small, Build: reduceBinomial},
	{Kind: Rooted, Name: "chain", Suits: fillsPipe, Build: reduceChain},
	{Kind: Rooted, Name: "halving", Build: reduceHalving},

	{Kind: Allreduce, Name: "binomial", Suits: func(s *Shape) bool { return s.Crowded && s.Size > 2 && smallBlocks(s) }, Build: allreduceBinomial},
	{Kind: Allreduce, Name: "doubling", Suits: smallBlocks, Build: allreduceDoubling},
	{Kind: Allreduce, Name: "ring", Needs: commutative, Suits: worthRing, Build: allreduceRing},
	{Kind: Allreduce, Name: "halving", Build: allreduceHalving},

	{Kind: ReduceScatterBlock, Name: "halving", Suits: func(s *Shape) bool { return s.Size > 3 && smallBlocks(s) }, Build: reduceScatterHalving},
	{Kind: ReduceScatterBlock, Name: "ring", Needs: commutative, Build: reduceScatterRing},
	{Kind: ReduceScatterBlock, Name: "pairwise", Build: reduceScatterPairwise},
	{Kind: ReduceScatter, Name: "halving", Suits: func(s *Shape) bool { return s.Size > 3 && smallShares(s) }, Build: reduceScatterHalving},
	{Kind: ReduceScatter, Name: "ring", Needs: commutative, Build: reduceScatterRing},
	{Kind: ReduceScatter, Name: "pairwise", Build: reduceScatterPairwise},

	{Kind: Scan, Name: "chain", Suits: fillsPipe, Build: scanChain},
	{Kind: Scan, Name: "doubling", Build: scanDoubling},
	{Kind: Exscan, Name: "chain", Suits: fillsPipe, Build: scanChain},
	{Kind: Exscan, Name: "doubling", Build: scanDoubling},

	{Kind: Neighbor, Name: "linear", Build: neighborLinear},

	// The two groups differ in shape, so they could not agree on a threshold.
	{Kind: Barrier, Inter: true, Name: "leaders", Build: barrierBinomial},
	{Kind: Bcast, Inter: true, Name: "leaders", Build: bcastInter},
	{Kind: Gather, Inter: true, Name: "linear", Build: gatherLinear},
	{Kind: Gatherv, Inter: true, Name: "linear", Build: gatherLinear},
	{Kind: Scatter, Inter: true, Name: "linear", Build: scatterLinear},
	{Kind: Scatterv, Inter: true, Name: "linear", Build: scatterLinear},
	{Kind: Allgatherv, Inter: true, Name: "linear", Build: allgatherInter},
	{Kind: Alltoallv, Inter: true, Name: "linear", Build: alltoallLinear},
	{Kind: Rooted, Inter: true, Name: "leaders", Build: reduceInter},
	{Kind: Allreduce, Inter: true, Name: "leaders", Build: allreduceInter},
	{Kind: ReduceScatterBlock, Inter: true, Name: "leaders", Build: reduceScatterInter},
	{Kind: ReduceScatter, Inter: true, Name: "leaders", Build: reduceScatterInter},
}

// Algorithms yields the rows of the table in the order in which Choose tries them.
func Algorithms() iter.Seq[*Algorithm] {
	return func(yield func(*Algorithm) bool) {
		for _, rows := range [...][]Algorithm{boardAlgorithms, hostAlgorithms, messageAlgorithms} {
			for i := range rows {
				if !yield(&rows[i]) {
					return
				}
			}
		}
	}
}

// Choose returns the first row that can run s and is named in forced; failing that, the
// first that can run s and suits it. It returns nil for what the standard does not define:
// scans and neighbourhood collectives on an intercommunicator.
func Choose(s *Shape, forced []string) *Algorithm {
	return choose(s, forced, boardAlgorithms, hostAlgorithms, messageAlgorithms)
}

func choose(s *Shape, forced []string, tables ...[]Algorithm) (best *Algorithm) {
	for _, rows := range tables {
		for i := range rows {
			a := &rows[i]
			if !a.CanRun(s) {
				continue
			}
			if slices.ContainsFunc(forced, a.isNamed) {
				return a
			}
			if best == nil && (a.Suits == nil || a.Suits(s)) {
				if best = a; len(forced) == 0 {
					return best
				}
			}
		}
	}
	return best
}

// CanRun reports whether the row's preconditions hold.
func (a *Algorithm) CanRun(s *Shape) bool {
	return a.Kind == s.Kind && a.Inter == (s.Remote > 0) && (a.Needs == nil || a.Needs(s))
}

// String returns the name that forces this row alone, such as "bcast.chain".
func (a *Algorithm) String() string { return a.Kind.String() + "." + a.Name }

func (a *Algorithm) isNamed(name string) bool {
	kind, rest, qualified := strings.Cut(name, ".")
	return name == a.Name || qualified && rest == a.Name && kind == a.Kind.String()
}

// Names returns, sorted, all that may be forced: "chain" stands for the rows of that name
// in every collective, and "bcast.chain" for one.
func Names() []string {
	var names []string
	for a := range Algorithms() {
		if !a.Inter {
			names = append(names, a.Name, a.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
