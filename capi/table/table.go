// Package table reads the two tables from which the C libraries are generated:
// functions.txt and constants.txt. Each file's head gives its grammar.
package table

import (
	_ "embed" // for the tables
	"fmt"
	"strings"
)

//go:embed functions.txt
var functionsText string

//go:embed constants.txt
var constantsText string

// An ABI is one of the two binary interfaces.
type ABI int

// The binary interfaces, in the order of the columns of constants.txt.
const (
	Standard ABI = iota
	MPICH
)

// A Table holds the contents of both files.
type Table struct {
	Chapters []*Chapter
	Sections []*Section
}

// Load parses the tables.
func Load() (*Table, error) {
	chapters, err := parseFunctions(functionsText)
	if err != nil {
		return nil, fmt.Errorf("functions.txt: %w", err)
	}
	sections, err := parseConstants(constantsText)
	if err != nil {
		return nil, fmt.Errorf("constants.txt: %w", err)
	}
	return &Table{chapters, sections}, nil
}

// eachLine calls parse with every line that is neither blank nor a comment.
func eachLine(text string, parse func(line string) error) error {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := parse(line); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}
