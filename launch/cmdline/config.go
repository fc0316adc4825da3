package cmdline

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tutti-mpi/tutti/internal/textfile"
)

// maxConfigs stops configuration files that include each other.
const maxConfigs = 16

// include puts a configuration file's words before those still to be read.
func (p *parser) include(path string) error {
	if p.configs++; p.configs > maxConfigs {
		return fmt.Errorf("more than %d configuration files", maxConfigs)
	}
	lines, err := textfile.Lines(path)
	if err != nil {
		return err
	}
	tokens, err := tokenize(path, lines)
	p.tokens = append(tokens, p.tokens...)
	return err
}

// tokenize splits lines into words. A backslash at a line's end joins the next to it.
func tokenize(path string, lines []string) (tokens []token, err error) {
	for i, line := range lines {
		words, continued, err := splitWords(line)
		origin := fmt.Sprintf("%s:%d: ", path, i+1)
		if err != nil {
			return nil, fmt.Errorf("%s%w", origin, err)
		}
		if n := len(words); n > 0 && words[n-1].colon {
			words[n-1].soft = true
		} else if !continued {
			words = append(words, token{colon: true, soft: true})
		}
		for _, word := range words {
			word.origin = origin
			tokens = append(tokens, word)
		}
	}
	return tokens, nil
}

// splitWords splits a line at blanks. Quotes and backslashes keep text
// together and "#" begins a comment, as in a shell, but nothing is expanded.
func splitWords(line string) (words []token, continued bool, err error) {
	for rest := strings.TrimSpace(line); rest != "" && rest[0] != '#'; rest = strings.TrimLeft(rest, " \t") {
		var word []byte
		var quote byte
		start := rest
		for ; rest != "" && (quote != 0 || rest[0] != ' ' && rest[0] != '\t'); rest = rest[1:] {
			switch c := rest[0]; {
			case rest == `\` && quote == 0:
				continued = true
			case c == '\\' && (quote == 0 || quote == '"' && len(rest) > 1 && strings.IndexByte(`"\$`, rest[1]) >= 0):
				rest = rest[1:]
				word = append(word, rest[0])
			case quote == 0 && (c == '\'' || c == '"'):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				word = append(word, c)
			}
		}
		if quote != 0 {
			return nil, false, errors.New("a quote is not closed")
		}
		if written := start[:len(start)-len(rest)]; written != `\` {
			words = append(words, token{text: string(word), colon: written == ":"})
		}
	}
	return words, continued, nil
}
