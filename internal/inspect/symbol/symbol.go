// Package symbol finds the functions and lines of the sites in C and Fortran programs. That
// is left to whoever inspects, so that no rank reads debugging information.
package symbol

import (
	"debug/dwarf"
	"debug/elf"
	"os"

	"github.com/tutti-mpi/tutti/internal/inspect"
)

// Complete fills in each site whose module this host has too.
func Complete(ranks []inspect.Rank) {
	known := map[inspect.Site]inspect.Site{}
	for _, r := range ranks {
		for i := range r.Waits {
			site := &r.Waits[i].Site
			if _, ok := known[*site]; !ok {
				known[*site] = lookUp(*site)
			}
			*site = known[*site]
		}
	}
}

func lookUp(site inspect.Site) inspect.Site {
	if info, err := os.Stat(site.Module); err != nil || !info.Mode().IsRegular() || info.Size() != site.ModuleSize {
		return site
	}
	file, err := elf.Open(site.Module)
	if err != nil {
		return site
	}
	defer file.Close()
	static, _ := file.Symbols() // either table may have been stripped
	dynamic, _ := file.DynamicSymbols()
	for _, s := range append(dynamic, static...) {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && site.Address-s.Value < s.Size {
			site.Function = s.Name
		}
	}
	data, err := file.DWARF()
	if err != nil {
		return site
	}
	unit, err := data.Reader().SeekPC(site.Address)
	if err != nil {
		return site
	}
	lines, err := data.LineReader(unit)
	if err != nil || lines == nil {
		return site
	}
	// LineReader.SeekPC expects rising addresses, which an optimizer's sections do not have.
	for before, entry := (dwarf.LineEntry{EndSequence: true}), (dwarf.LineEntry{}); lines.Next(&entry) == nil; before = entry {
		if !before.EndSequence && before.File != nil && before.Address <= site.Address && site.Address < entry.Address {
			site.File, site.Line = before.File.Name, before.Line
			break
		}
	}
	return site
}
