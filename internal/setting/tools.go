package setting

import "strings"

// Tools holds the settings of tools.
type Tools struct {
	ToolNames              []string // outermost first
	ProfileFile, TraceFile string
}

func tools() []Setting {
	return []Setting{
		{
			"TUTTI_TOOLS", "",
			"The [tools](tools.md) that see every call, outermost first, separated by colons: `profile`, `trace`, `check`, and in C also QMPI tools and files.",
			func(v *Values, text string) error { v.ToolNames = ToolList(text); return nil },
		},
		{
			"TUTTI_PROFILE", "",
			"The file that `profile` writes, by default `tutti.profile`. Setting it turns that tool on.",
			func(v *Values, text string) error { v.ProfileFile = text; return nil },
		},
		{
			"TUTTI_TRACE", "",
			"The file that `trace` writes, by default `tutti-trace.json`. Setting it turns that tool on.",
			func(v *Values, text string) error { v.TraceFile = text; return nil },
		},
	}
}

// ToolList splits a list of tools.
func ToolList(text string) []string {
	if text == "" {
		return nil
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == ':' })
}

// Accepts reports whether the text is a valid value of the setting.
func (s Setting) Accepts(text string) bool {
	return s.parse(new(Values), s.value(func(string) string { return text })) == nil
}
