package plan

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// draw returns a random scenario that a row can run, if one is soon found.
func draw(a *Algorithm, random *rand.Rand, ranks int, bytes func() int) (scenario, bool) {
	coin := func() bool { return random.IntN(2) == 0 }
	for range 64 {
		s := Shape{Kind: a.Kind, Size: ranks, Root: random.IntN(ranks), InPlace: coin(), Commutative: coin(), Shared: coin()}
		s.Crowded = s.Shared && coin()
		s.Unit = []int{1, 4, 8, 24, 1000}[random.IntN(5)]
		s.Bytes = bytes() / s.Unit * s.Unit
		if a.Inter && ranks > 1 {
			s.Remote = 1 + random.IntN(ranks-1)
			s.Size, s.InPlace, s.Shared, s.Crowded = ranks-s.Remote, false, false, false
		}
		if !s.Shared && !a.Inter {
			s.Hosts = drawHosts(random, ranks)
		}
		if a.Kind == Barrier {
			s.Bytes = 0
		}
		if a.Kind == Bcast {
			s.InPlace = false
		}
		sc := scenario{s, random.Uint64()}
		if seen := s; a.Kind.Irregular() { // its Bytes follow from the blocks
			seen = newTrial(sc).ranks[0].shape
			if a.CanRun(&seen) {
				return sc, true
			}
		} else if a.CanRun(&s) {
			return sc, true
		}
	}
	return scenario{}, false
}

// drawHosts places ranks in blocks, in turn, or anyhow.
func drawHosts(random *rand.Rand, ranks int) *Hosts {
	n, hosts, style := 1+random.IntN(ranks), make([]int, ranks), random.IntN(4)
	for rank := range hosts {
		hosts[rank] = []int{rank / n, rank % n, random.IntN(n), random.IntN(n)}[style]
	}
	if style == 3 {
		slices.Sort(hosts)
	}
	return NewHosts(ranks, func(rank int) int { return hosts[rank] })
}

func eachRow(t *testing.T, test func(t *testing.T, a *Algorithm, random *rand.Rand)) {
	for a := range Algorithms() {
		name := a.String()
		if a.Inter {
			name += ".inter"
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, a, rand.New(rand.NewPCG(uint64(a.Kind), uint64(len(name)))))
		})
	}
}

func TestEveryRowYieldsWhatTheStandardSays(t *testing.T) {
	eachRow(t, func(t *testing.T, a *Algorithm, random *rand.Rand) {
		ran := 0
		for ranks := 1; ranks <= 64; ranks++ {
			// Small worlds are cheap, so they get more trials, and data of many pieces.
			trials, scales := 1, 18
			if ranks <= 12 {
				trials, scales = 16, 24
			}
			if a.Kind == Alltoall { // its Bytes are those of one block in many
				scales -= bits.Len(uint(ranks)) - 1
			}
			for range trials {
				sc, ok := draw(a, random, ranks, func() int { return random.IntN(2 << random.IntN(scales)) })
				if !ok {
					break
				}
				ran++
				if problem := newTrial(sc).simulate(a.Build); problem != "" {
					t.Fatalf("%+v\n%s", sc, problem)
				}
			}
		}
		if ran < 16 {
			t.Errorf("only %d scenarios met the preconditions", ran)
		}
	})
}

func TestEveryRowCopesWithWholePieces(t *testing.T) {
	eachRow(t, func(t *testing.T, a *Algorithm, random *rand.Rand) {
		for ranks := 1; ranks <= 5; ranks++ {
			for _, bytes := range []int{linkPiece, 3 * linkPiece, 2 * stagePiece, 2*stagePiece + 1000} {
				if sc, ok := draw(a, random, ranks, func() int { return bytes }); ok {
					if problem := newTrial(sc).simulate(a.Build); problem != "" {
						t.Fatalf("%+v\n%s", sc, problem)
					}
				}
			}
		}
	})
}

func TestHugeDataNeedsLittleScratchAndFewSteps(t *testing.T) {
	eachRow(t, func(t *testing.T, a *Algorithm, random *rand.Rand) {
		for _, ranks := range []int{1, 2, 7, 16} {
			sc, ok := draw(a, random, ranks, func() int { return 9<<30 + random.IntN(1<<30) })
			if !ok {
				continue
			}
			for _, r := range newTrial(sc).ranks {
				var b Builder
				a.Build(&b, &r.shape, &r.blocks)
				steps := 100 + 16*ranks*ranks
				if a.Name == "hosts" || a.Name == "multicast" { // which write out the pipelines within a stage
					steps += 400 * ranks
				}
				if b.Scratch > 16<<20 || len(b.Steps) > steps {
					t.Fatalf("%+v: %d bytes of scratch and %d steps", r.shape, b.Scratch, len(b.Steps))
				}
			}
		}
	})
}

func TestRebuildingAllocatesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for a := range Algorithms() {
		for _, ranks := range []int{4, 7} {
			sc, ok := draw(a, random, ranks, func() int { return random.IntN(2 << random.IntN(24)) })
			if !ok {
				continue
			}
			var b Builder
			all, forced := newTrial(sc).ranks, []string{a.String()}
			allocs := testing.AllocsPerRun(2, func() {
				for _, r := range all {
					b.Reset()
					Choose(&r.shape, forced).Build(&b, &r.shape, &r.blocks)
				}
			})
			if allocs > 0 {
				t.Errorf("%v allocates %v times for %+v", a, allocs, sc)
			}
		}
	}
}

func TestAllRanksChooseAlike(t *testing.T) {
	eachRow(t, func(t *testing.T, a *Algorithm, random *rand.Rand) {
		for range 20 {
			sc, ok := draw(a, random, 1+random.IntN(20), func() int { return random.IntN(2 << random.IntN(30)) })
			if !ok {
				continue
			}
			all := newTrial(sc).ranks
			chosen := Choose(&all[0].shape, nil)
			for _, r := range all {
				if got := Choose(&r.shape, nil); got == nil || got != chosen {
					t.Fatalf("%+v: %v, and rank 0 chose %v", r.shape, got, chosen)
				}
				if got := Choose(&r.shape, []string{"unknown", a.String()}); got != a {
					t.Fatalf("%+v: forcing gives %v", r.shape, got)
				}
			}
		}
	})
}

func TestForcingRespectsPreconditionsAndKinds(t *testing.T) {
	s := Shape{Kind: Allreduce, Size: 5, Bytes: 8, Unit: 8}
	usual := Choose(&s, nil)
	if got := Choose(&s, []string{"ring", "reduce.halving"}); got != usual {
		t.Errorf("a non-commutative operation got %v", got)
	}
	s.Commutative = true
	if got := Choose(&s, []string{"ring"}).String(); got != "allreduce.ring" {
		t.Errorf("got %v", got)
	}
	if names := Names(); !slices.Contains(names, "ring") || !slices.Contains(names, "allreduce.ring") {
		t.Errorf("Names() = %v", names)
	}
}

// boardSum is an allreduce on the board, with its wait optional.
func boardSum(b *Builder, s *Shape, wait bool) {
	b.Pieces(s.Bytes, 8, func(off, n int) {
		b.Segment(8 * s.Size)
		b.Copy(Common.Span(8*s.Rank, n), Src.Span(off, n))
		b.Mark(1)
		if wait {
			b.AwaitAll(1)
		}
		b.Fold(Dst.Span(off, n), Common.Span(0, n), s.Size, 8)
	})
}

// The simulator is worth only the mistakes that it finds.
func TestSimulatorFindsMistakes(t *testing.T) {
	const n = 20
	src, dst := Src.Span(0, n), Dst.Span(0, n)
	swapped := func(then func(b *Builder, s *Shape, theirs Span)) func(*Builder, *Shape) {
		return func(b *Builder, s *Shape) {
			theirs := b.Temp(n)
			b.exchange(1-s.Rank, theirs, 1-s.Rank, src)
			then(b, s, theirs)
		}
	}
	for _, c := range []struct {
		want        string
		commutative bool
		build       func(*Builder, *Shape)
	}{
		{"", false, func(b *Builder, s *Shape) { boardSum(b, s, true) }},
		{"race", false, func(b *Builder, s *Shape) { boardSum(b, s, false) }},
		{"garbage", false, func(b *Builder, _ *Shape) { b.Copy(dst, b.Temp(n)) }},
		{"race", false, func(b *Builder, _ *Shape) { b.Segment(n); b.Copy(Common.Span(0, n), src); b.Mark(1) }},
		{"no mark", false, func(b *Builder, _ *Shape) { b.Segment(n) }},
		{"deadlock", false, func(b *Builder, s *Shape) { b.Send(1-s.Rank, src); b.EndRound(); b.Recv(1-s.Rank, dst) }},
		{"in use", false, func(b *Builder, s *Shape) { b.Recv(1-s.Rank, dst); b.Copy(dst, src) }},
		{"out of bounds", false, func(b *Builder, _ *Shape) { b.Copy(Dst.Span(1, n), src) }},
		{"receives", false, func(b *Builder, s *Shape) { b.exchange(1-s.Rank, dst.Sub(0, 4), 1-s.Rank, src) }},
		{"whole elements", false, swapped(func(b *Builder, _ *Shape, theirs Span) { b.Reduce(dst.Sub(0, 3), src.Sub(0, 3), theirs.Sub(0, 3)) })},
		{"not ranks", false, swapped(func(b *Builder, _ *Shape, theirs Span) { b.Reduce(dst, src, theirs) })},
		{"unlike rank", true, swapped(func(b *Builder, _ *Shape, theirs Span) { b.Reduce(dst, src, theirs) })},
	} {
		shape := Shape{Kind: Allreduce, Size: 2, Bytes: n, Unit: 4, Shared: true, Commutative: c.commutative}
		got := string(newTrial(scenario{shape, 1}).simulate(func(b *Builder, s *Shape, _ *Blocks) { c.build(b, s) }))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
