package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Chapter is a set of related functions.
type Chapter struct {
	Name      string
	Title     string
	Functions []*Function
}

// A Function is a line of functions.txt, whose head explains the attributes.
// It stands for up to six C functions: see Entries.
type Function struct {
	Name    string // without MPI_
	Params  []Param
	Returns Kind
	Handler string // the function whose handler serves this one; normally Name

	Large, Width, Forms, Always, Quick, Local, Cast, MPICHOnly, Removed bool
}

// A Passing says how an argument travels.
type Passing int

// The ways, with their marks in the table.
const (
	In       Passing = iota
	Out              // *
	InOut            // &
	Freed            // -
	Pointer          // @
	InArray          // [] or [n]
	OutArray         // *[]
)

// A Param is a parameter of a function.
type Param struct {
	Name     string
	Kind     Kind
	Passing  Passing
	Length   string // the parameter that gives an InArray's length, if any
	Special  bool   // !
	Optional bool   // ?
}

// Index returns the position of the named parameter, or -1.
func (f *Function) Index(name string) int {
	return slices.IndexFunc(f.Params, func(p Param) bool { return p.Name == name })
}

var (
	functionLine = regexp.MustCompile(`^(\w+)\((.*)\)(.*)$`)
	paramText    = regexp.MustCompile(`^(?:(\w+) )?(\*\[\]|[-*&@]|\[(\w*)\])?(\w+|\.\.\.)([!?]?)$`)
	passingMarks = map[string]Passing{"": In, "*": Out, "&": InOut, "-": Freed, "@": Pointer, "*[]": OutArray}
)

func parseFunctions(text string) ([]*Chapter, error) {
	var chapters []*Chapter
	err := eachLine(text, func(line string) error {
		if rest, ok := strings.CutPrefix(line, "chapter "); ok {
			name, title, _ := strings.Cut(rest, " ")
			chapters = append(chapters, &Chapter{Name: name, Title: title})
			return nil
		}
		if len(chapters) == 0 {
			return errors.New("a function before the first chapter")
		}
		function, err := parseFunction(line)
		if err != nil {
			return err
		}
		chapter := chapters[len(chapters)-1]
		chapter.Functions = append(chapter.Functions, function)
		return nil
	})
	return chapters, err
}

func parseFunction(line string) (*Function, error) {
	match := functionLine.FindStringSubmatch(line)
	if match == nil {
		return nil, errors.New("want Name(parameters) attributes")
	}
	f := &Function{Name: match[1], Handler: match[1]}
	f.Returns, _ = kindNamed("int")
	if match[2] != "" {
		for text := range strings.SplitSeq(match[2], ", ") {
			param, err := parseParam(text)
			if err != nil {
				return nil, err
			}
			f.Params = append(f.Params, param)
		}
	}
	for _, param := range f.Params {
		if param.Length != "" && f.Index(param.Length) < 0 {
			return nil, fmt.Errorf("no parameter %s gives the length of %s", param.Length, param.Name)
		}
	}
	for attribute := range strings.FieldsSeq(match[3]) {
		if !f.set(attribute) {
			return nil, fmt.Errorf("unknown attribute %q", attribute)
		}
	}
	return f, nil
}

func parseParam(text string) (Param, error) {
	match := paramText.FindStringSubmatch(text)
	if match == nil {
		return Param{}, fmt.Errorf("malformed parameter %q", text)
	}
	kind, ok := kindNamed(match[4])
	if !ok {
		return Param{}, fmt.Errorf("unknown kind %q", match[4])
	}
	param := Param{Name: match[1], Kind: kind, Length: match[3], Special: match[5] == "!", Optional: match[5] == "?"}
	if param.Name == "" {
		param.Name = kind.Name
	}
	if param.Passing, ok = passingMarks[match[2]]; !ok {
		param.Passing = InArray
	}
	return param, nil
}

// set applies an attribute and reports whether it is a known one.
func (f *Function) set(attribute string) (known bool) {
	if name, ok := strings.CutPrefix(attribute, "as="); ok {
		f.Handler = name
		return true
	}
	if name, ok := strings.CutPrefix(attribute, "returns="); ok {
		f.Returns, known = kindNamed(name)
		return known
	}
	flag, known := map[string]*bool{
		"large": &f.Large, "width": &f.Width, "forms": &f.Forms, "always": &f.Always, "quick": &f.Quick,
		"local": &f.Local, "cast": &f.Cast, "mpich": &f.MPICHOnly, "removed": &f.Removed,
	}[attribute]
	if known {
		*flag = true
		f.MPICHOnly = f.MPICHOnly || f.Removed
	}
	return known
}
