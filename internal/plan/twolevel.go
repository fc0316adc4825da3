package plan

// The two-level algorithms: ranks combine their data within each host, one leader a host
// deals with the network, and the result spreads within each host. Every level is a row of
// the ordinary table, chosen for its own number of ranks and bytes.
//
// Gatherv, Scatterv, Alltoallv and Neighbor have no such row, since a leader does not know
// the lengths of other ranks' blocks. Each of their blocks crosses the network once.

// hostAlgorithms are the rows for ranks on several hosts.
var hostAlgorithms = []Algorithm{
	{Kind: Bcast, Name: "multicast", Needs: networked, Suits: worthMulticast, Build: bcastMulticast},
	{Kind: Allgatherv, Name: "multicast", Needs: networked, Suits: func(s *Shape) bool { return s.Lopsided && worthMulticast(s) }, Build: allgatherMulticast},
	// With equal blocks a ring already keeps every host's incoming link full.
	{Kind: Allgather, Name: "multicast", Needs: networked, Suits: func(*Shape) bool { return false }, Build: allgatherMulticast},

	{Kind: Barrier, Name: "hosts", Needs: twoLevels, Build: barrierHosts},
	{Kind: Bcast, Name: "hosts", Needs: twoLevels, Build: bcastHosts},
	{Kind: Gather, Name: "hosts", Needs: twoLevels, Suits: smallBlocks, Build: gatherHosts},
	{Kind: Scatter, Name: "hosts", Needs: twoLevels, Suits: smallBlocks, Build: scatterHosts},
	{Kind: Allgather, Name: "hosts", Needs: twoLevels, Build: allgatherHosts},
	{Kind: Allgatherv, Name: "hosts", Needs: twoLevels, Build: allgatherHosts},
	{Kind: Alltoall, Name: "hosts", Needs: twoLevels, Suits: worthBundling, Build: alltoallHosts},
	{Kind: Rooted, Name: "hosts", Needs: regroupable, Build: reduceHosts},
	{Kind: Allreduce, Name: "hosts", Needs: regroupable, Build: allreduceHosts},
	{Kind: ReduceScatterBlock, Name: "hosts", Needs: regroupable, Build: reduceScatterHosts},
	{Kind: ReduceScatter, Name: "hosts", Needs: regroupable, Build: reduceScatterHosts},
	{Kind: Scan, Name: "hosts", Needs: inRuns, Suits: func(s *Shape) bool { return !fillsPipe(s) }, Build: scanHosts},
	{Kind: Exscan, Name: "hosts", Needs: inRuns, Suits: func(s *Shape) bool { return !fillsPipe(s) }, Build: scanHosts},
}

func networked(s *Shape) bool   { return s.Hosts.Count() > 1 }
func twoLevels(s *Shape) bool   { return networked(s) && s.Hosts.most > 1 }
func inRuns(s *Shape) bool      { return twoLevels(s) && s.Hosts.runs }
func regroupable(s *Shape) bool { return twoLevels(s) && (s.Commutative || s.Hosts.runs) }

// worthBundling also bounds the steps of a leader, which moves each of its host's blocks.
func worthBundling(s *Shape) bool {
	return s.Bytes <= 4*tinyBlock && s.Hosts.most*s.Size <= 1<<14
}

// barrierHosts signals up a tree in each host, and down again once the leaders have met.
func barrierHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, nobody)
	var t tree
	b.among(&local, signal, signal, func(s *Shape) {
		t.init(s, s.Root)
		t.signalUp(b)
	})
	b.whole(&leaders, Barrier, signal, signal)
	b.among(&local, signal, signal, func(*Shape) { t.bcast(b, signal) })
}

// bcastHosts broadcasts among the leaders, and then within each host.
func bcastHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, s.Root)
	buf := Dst.Span(0, s.Bytes)
	b.whole(&leaders, Bcast, buf, buf)
	b.whole(&local, Bcast, buf, buf)
}

// gatherHosts sends the root one message a host.
func gatherHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, s.Root)
	all, root := layoutIn(Dst, s, nil), s.Rank == s.Root
	b.slices(&all, s.Piece(stagePiece/s.Size), func() {
		st := b.stageByHost(s, &all, root)
		b.blockwise(&local, Gather, st.ours, ownSlice(s, &all), st.members, false)
		b.blockwise(&leaders, Gather, st.all, st.ours, st.hosts, root)
		if root {
			s.Hosts.staged(&all, st.all, b.Copy)
		}
	})
}

// ownSlice returns this rank's input to the current slice of a gather or an all-gather.
func ownSlice(s *Shape, all *layout) Span {
	if s.InPlace {
		return all.at(s.Rank)
	}
	return Src.Span(all.off, all.at(s.Rank).Len)
}

// scatterHosts is the reverse of gatherHosts.
func scatterHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, s.Root)
	all, root := layoutIn(Src, s, nil), s.Rank == s.Root
	b.slices(&all, s.Piece(stagePiece/s.Size), func() {
		st := b.stageByHost(s, &all, root)
		if root {
			s.Hosts.staged(&all, st.all, b.pack)
		}
		b.blockwise(&leaders, Scatter, st.ours, st.all, st.hosts, root)
		b.blockwise(&local, Scatter, Dst.Span(all.off, all.at(0).Len), st.ours, st.members, s.InPlace)
	})
}

// allgatherHosts brings each block into a host once, however many ranks are there.
func allgatherHosts(b *Builder, s *Shape, v *Blocks) {
	all := placeOwn(b, s, v)
	shareByHost(b, s, &all)
}

// shareByHost gives every rank all the blocks, each having its own in place.
func shareByHost(b *Builder, s *Shape, all *layout) {
	local, leaders := teams(s, nobody)
	width := s.Piece(stagePiece / s.Size)
	if s.Hosts.runs && all.list == nil { // no stage is needed
		width = max(s.Bytes, 1)
	}
	b.slices(all, width, func() {
		st := b.stageByHost(s, all, true)
		b.blockwise(&local, Gather, st.ours, all.at(s.Rank), st.members, st.all.Area == Dst && local.rank == local.root)
		b.blockwise(&leaders, Allgather, st.all, st.all, st.hosts, true)
		b.whole(&local, Bcast, st.all, st.all)
		s.Hosts.staged(all, st.all, b.Copy)
	})
}

// alltoallHosts bundles all the blocks between two hosts into one message.
func alltoallHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, nobody)
	h, k := s.Hosts, local.size
	in := layoutIn(Dst, s, nil)
	b.slices(&in, s.Piece(stagePiece/s.Size/h.most), func() {
		out, n := in, in.at(0).Len
		out.area = s.Input()
		row := b.Temp(s.Size * n)
		var table, bundles Span // a row for each member, and the same blocks by host
		if leaders.rank != nobody {
			table, bundles = b.Temp(k*row.Len), b.Temp(k*row.Len)
		}
		rows := b.list(k, func(int) int { return row.Len })
		hosts := b.list(h.Count(), func(host int) int { return k * n * len(h.members(host)) })

		h.staged(&out, row, b.pack)
		b.blockwise(&local, Gather, table, row, rows, false)
		if leaders.rank != nobody {
			for _, bundle := range hosts {
				for from, width := 0, bundle.Len/k; from < k; from++ {
					b.Copy(bundles.Sub(bundle.Off+from*width, width), table.Sub(from*row.Len+bundle.Off/k, width))
				}
			}
			b.blockwise(&leaders, Alltoall, table, bundles, hosts, false)
			for from := range s.Size {
				for to := range k {
					b.Copy(bundles.Sub(to*row.Len+from*n, n), table.Sub((from*k+to)*n, n))
				}
			}
		}
		b.blockwise(&local, Scatter, row, bundles, rows, false)
		h.staged(&in, row, b.Copy)
	})
}

// reduceHosts reduces within each host, and then among the leaders.
func reduceHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, s.Root)
	b.Pieces(s.Bytes, s.Piece(stagePiece/2), func(off, n int) {
		sum := Dst.Span(off, n)
		if s.Rank != s.Root && leaders.rank != nobody {
			sum = b.Temp(n)
		}
		b.whole(&local, Rooted, sum, s.Input().Span(off, n))
		b.whole(&leaders, Rooted, sum, sum)
	})
}

// allreduceHosts reduces within each host, among the leaders, and broadcasts within each host.
func allreduceHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, nobody)
	sum := Dst.Span(0, s.Bytes)
	b.whole(&local, Rooted, sum, s.Input().Span(0, s.Bytes))
	b.whole(&leaders, Allreduce, sum, sum)
	b.whole(&local, Bcast, sum, sum)
}

// reduceScatterHosts reduces within each host, scatters the reduction among the leaders, and
// scatters within each host.
func reduceScatterHosts(b *Builder, s *Shape, v *Blocks) {
	local, leaders := teams(s, nobody)
	in := operands(s, v)
	reduceSlices(b, s, &in, s.Piece(stagePiece/2/s.Size), func(out Span) {
		st := b.stageByHost(s, &in, false)
		ours := b.Temp(st.ours.Len)
		s.Hosts.staged(&in, st.all, b.pack)
		b.whole(&local, Rooted, st.all, st.all)
		b.blockwise(&leaders, ReduceScatterBlock, ours, st.all, st.hosts, false)
		b.blockwise(&local, Scatter, out, ours, st.members, false)
	})
}

// scanHosts scans within each host, which leaves the host's sum with its leader. The leaders
// find the sum of all earlier hosts, and every rank puts that before its own result.
func scanHosts(b *Builder, s *Shape, _ *Blocks) {
	local, leaders := teams(s, nobody)
	b.Pieces(s.Bytes, s.Piece(linkPiece), func(off, n int) {
		result, input, earlier := Dst.Span(off, n), s.Input().Span(off, n), b.Temp(n)
		sum := result
		if s.Kind == Exscan {
			sum = b.Temp(n)
			b.Copy(sum, input)
		}
		b.whole(&local, s.Kind, result, input)
		bare := s.Kind == Exscan && local.rank == 0 // it has no result yet
		if s.Kind == Exscan && !bare {
			b.Reduce(sum, result, sum)
		}
		b.whole(&leaders, Exscan, earlier, sum)
		if s.Hosts.of[s.Rank] == 0 {
			return
		}
		if b.whole(&local, Bcast, earlier, earlier); bare {
			b.Copy(result, earlier)
		} else {
			b.Reduce(result, earlier, result)
		}
	})
}
