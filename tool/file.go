package tool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// deposit adds text to a file that the ranks of a world share, before its tail. A file that
// does not start with head is of another world, and is begun again.
func (r *Rank) deposit(path, head string, text []byte, tail string) (err error) {
	if r.core.Parent != nil {
		path += fmt.Sprintf(".%x", r.core.Engine.World)
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(f.Fd()), unix.LOCK_EX)
	}
	info, statErr := f.Stat()
	if err := errors.Join(err, statErr); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	end, found := info.Size()-int64(len(tail)), make([]byte, len(head))
	if _, err := f.ReadAt(found, 0); err != nil || !bytes.Equal(found, []byte(head)) {
		if err := f.Truncate(0); err != nil {
			return err
		}
		end, text = 0, append([]byte(head), text...)
	}
	_, err = f.WriteAt(append(text, tail...), end)
	return err
}

// quote returns a JSON string. Package encoding/json would slow the start of every program.
func quote(text string) []byte {
	out := []byte{'"'}
	for _, r := range strings.ToValidUTF8(text, "?") {
		if r < ' ' || r == '"' || r == '\\' {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return append(out, '"')
}
