package table

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Section is a set of related constants.
type Section struct {
	Name      string
	CType     string // empty for int
	Constants []Constant
}

// A Constant is an integer or a predefined handle.
type Constant struct {
	Name   string    // without MPI_
	Values [2]string // by ABI: a literal of both C and Go, or empty if the ABI lacks it
}

func parseConstants(text string) ([]*Section, error) {
	var sections []*Section
	err := eachLine(text, func(line string) error {
		fields := strings.Fields(line)
		if fields[0] == "section" && len(fields) > 1 {
			sections = append(sections, &Section{Name: fields[1], CType: strings.Join(fields[2:], " ")})
			return nil
		}
		if len(fields) != 3 || len(sections) == 0 {
			return errors.New("want a section, or a name and two values inside one")
		}
		constant := Constant{Name: fields[0]}
		for abi, value := range fields[1:] {
			if value == "-" {
				continue
			}
			if _, err := strconv.ParseInt(value, 0, 64); err != nil {
				return fmt.Errorf("%s: %w", constant.Name, err)
			}
			constant.Values[abi] = value
		}
		section := sections[len(sections)-1]
		section.Constants = append(section.Constants, constant)
		return nil
	})
	return sections, err
}
