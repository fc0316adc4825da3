// Package textfile reads the small text files that people write by hand.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// MaxSize is the size of the largest file that Lines reads.
const MaxSize = 64 << 20

// Lines returns the lines of a UTF-8 file, without a byte-order mark and
// without their ends, which may be LF, CRLF or CR.
func Lines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	switch {
	case len(data) > MaxSize:
		return nil, fmt.Errorf("%s: larger than %d MiB", path, MaxSize>>20)
	case strings.Contains(text, "\x00"):
		return nil, fmt.Errorf("%s: holds NUL bytes, as UTF-16 does; save it as UTF-8 text", path)
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n"), nil
}
