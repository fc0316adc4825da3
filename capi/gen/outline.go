package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// outlineSource tells Go tools where each function has its communicator, peer and data.
func outlineSource(t *table.Table) []byte {
	out := bytes.NewBufferString("var outlines = [...][]outline{\n")
	for _, chapter := range t.Chapters {
		out.WriteString("{")
		for _, f := range chapter.Functions {
			// at counts from 1, and gives 0 if there is no such input.
			at := func(kinds ...string) int {
				return 1 + slices.IndexFunc(f.Params, func(p table.Param) bool { return p.Passing == table.In && slices.Contains(kinds, p.Kind.Name) })
			}
			peer, count, datatype := 0, 0, 0
			if chapter.Name == "pt2pt" {
				peer = at("dest", "source")
			}
			// These two ignore that count on some ranks, where it may be anything.
			if at("send", "recv") > 0 && at("Type") == at("count")+1 && f.Name != "Scatter" && f.Name != "Scatterv" {
				count, datatype = at("count"), at("Type")
			}
			sends := peer > 0 && peer == at("dest") && !strings.HasSuffix(f.Name, "_init")
			request, collective := 0, ""
			if peer > 0 && count > 0 && !strings.HasSuffix(f.Name, "_init") {
				request = 1 + f.Index("request")
			}
			if chapter.Name == "coll" {
				collective = strings.ToLower(f.Name)
			}
			uniform := slices.Contains([]string{"bcast", "reduce", "allreduce", "scan", "exscan"}, collective)
			fmt.Fprintf(out, "{%d, %d, %d, %d, %d, %d, %t, %t, %q}, ", at("Comm"), peer, count, datatype, at("root"), request, sends, uniform, collective)
		}
		out.WriteString("},\n")
	}
	out.WriteString("}\n")
	return out.Bytes()
}
