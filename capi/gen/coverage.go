package main

import (
	_ "embed"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

//go:embed coverage.md.tmpl
var coverageTemplate string

type chapterCoverage struct {
	Title            string
	Working, Total   int
	Names, Unwritten string
}

// coverage returns docs/coverage.md. It counts the functions of MPICH's ABI, which has them all.
func coverage(t *table.Table, handlers handlerSet) ([]byte, error) {
	page := struct {
		Marker         string
		Chapters       []chapterCoverage
		Working, Total int
	}{Marker: marker}
	for _, chapter := range t.Chapters {
		names := map[bool][]string{}
		for _, f := range chapter.Functions {
			for _, entry := range f.Entries(table.MPICH) {
				names[handlers.support(f)] = append(names[handlers.support(f)], "`"+entry.Symbol+"`")
			}
		}
		working, total := len(names[true]), len(names[true])+len(names[false])
		page.Chapters = append(page.Chapters, chapterCoverage{
			chapter.Title, working, total, strings.Join(names[true], ", "), strings.Join(names[false], ", "),
		})
		page.Working += working
		page.Total += total
	}
	return render(coverageTemplate, page)
}
