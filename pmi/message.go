package pmi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Limits that the server announces. Each counts a terminating NUL, as in C.
const (
	maxName  = 256
	maxKey   = 64
	maxValue = 1024
)

// maxMessage bounds one PMI-1 or PMI-2 message.
const maxMessage = 64 << 10

// lengthDigits is the width of the decimal length before a PMI-2 message.
const lengthDigits = 6

// ErrProtocol marks bytes that are not the protocol in use.
var ErrProtocol = errors.New("PMI protocol error")

type field struct{ key, value string }

// A message is one PMI-1 or PMI-2 request or reply.
type message struct {
	cmd    string
	fields []field
}

// newMessage builds a message from alternating keys and values.
func newMessage(cmd string, pairs ...string) message {
	m := message{cmd, make([]field, 0, len(pairs)/2+1)}
	for i := 0; i < len(pairs); i += 2 {
		m.fields = append(m.fields, field{pairs[i], pairs[i+1]})
	}
	return m
}

func (m message) lookup(key string) (string, bool) {
	for _, f := range m.fields {
		if f.key == key {
			return f.value, true
		}
	}
	return "", false
}

func (m message) text(key string) string {
	value, _ := m.lookup(key)
	return value
}

func (m message) number(key string) (int, error) {
	n, err := strconv.Atoi(m.text(key))
	if err != nil {
		return 0, fmt.Errorf("%w: %.40q has %s=%.40q, which is not a number", ErrProtocol, m.cmd, key, m.text(key))
	}
	return n, nil
}

// failed reports whether a reply carries an error. Some servers omit rc on success.
func (m message) failed() bool {
	rc, ok := m.lookup("rc")
	return ok && rc != "0"
}

// parseLine decodes a PMI-1 line that has lost its newline. The fields named
// in open may hold blanks: they run to the end of the line.
func parseLine(line string, open ...string) (message, error) {
	m := message{fields: make([]field, 0, 4)}
	for rest := strings.TrimLeft(line, " "); rest != ""; rest = strings.TrimLeft(rest, " ") {
		word, after, _ := strings.Cut(rest, " ")
		key, value, _ := strings.Cut(word, "=")
		for _, name := range open {
			if key == name && len(word) > len(key) {
				value, after = rest[len(key)+1:], ""
			}
		}
		if key == "cmd" && m.cmd == "" {
			m.cmd = value
		} else {
			m.fields = append(m.fields, field{key, value})
		}
		rest = after
	}
	if m.cmd == "" {
		return m, fmt.Errorf("%w: no command in %.60q", ErrProtocol, line)
	}
	return m, nil
}

// appendLine encodes m as PMI-1.
func (m message) appendLine(b []byte) []byte {
	b = append(append(b, "cmd="...), m.cmd...)
	for _, f := range m.fields {
		b = append(append(b, ' '), f.key...)
		b = append(append(b, '='), f.value...)
	}
	return append(b, '\n')
}

// frameLength returns the size of the PMI-2 message that begins data, length
// included, or 0 if some of it is still to come.
func frameLength(data []byte) (int, error) {
	if len(data) < lengthDigits {
		return 0, nil
	}
	n, err := strconv.Atoi(strings.Trim(string(data[:lengthDigits]), " "))
	if err != nil || n < 0 || n > maxMessage {
		return 0, fmt.Errorf("%w: %q is not a length of at most %d", ErrProtocol, data[:lengthDigits], maxMessage)
	}
	if len(data) < lengthDigits+n {
		return 0, nil
	}
	return lengthDigits + n, nil
}

// parseFrame decodes the body of a PMI-2 message, in which ";;" stands for ";".
func parseFrame(body string) (message, error) {
	m := message{fields: make([]field, 0, 4)}
	for rest := body; rest != ""; {
		end := 0
		for end < len(rest) && (rest[end] != ';' || strings.HasPrefix(rest[end:], ";;")) {
			if rest[end] == ';' {
				end++
			}
			end++
		}
		key, value, ok := strings.Cut(rest[:end], "=")
		if !ok || end == len(rest) {
			return m, fmt.Errorf("%w: %.60q is not key=value;", ErrProtocol, rest)
		}
		if value = strings.ReplaceAll(value, ";;", ";"); key == "cmd" && m.cmd == "" {
			m.cmd = value
		} else {
			m.fields = append(m.fields, field{key, value})
		}
		rest = rest[end+1:]
	}
	if m.cmd == "" {
		return m, fmt.Errorf("%w: no command in %.60q", ErrProtocol, body)
	}
	return m, nil
}

// appendFrame encodes m as PMI-2.
func (m message) appendFrame(b []byte) []byte {
	start := len(b)
	b = append(append(b, "      cmd="...), strings.ReplaceAll(m.cmd, ";", ";;")...)
	for _, f := range m.fields {
		b = append(append(b, ';'), f.key...)
		b = append(append(b, '='), strings.ReplaceAll(f.value, ";", ";;")...)
	}
	b = append(b, ';')
	copy(b[start:], strconv.Itoa(len(b)-start-lengthDigits))
	return b
}
