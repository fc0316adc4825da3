package sys

import (
	"bytes"
	"os"
	"strconv"
)

// Overloaded reports whether the machine has more than two runnable threads for each of its
// processors just now, whichever job or container they belong to.
func Overloaded() bool {
	load, _ := os.ReadFile("/proc/loadavg") // without them, the answer is no
	online, _ := os.ReadFile("/sys/devices/system/cpu/online")
	return overloaded(load, online)
}

// overloaded takes texts such as "0.20 0.18 0.12 1/80 11206" and "0-3,8-11".
func overloaded(load, online []byte) bool {
	lastNumber := func(text []byte) (int, error) {
		return strconv.Atoi(string(text[bytes.LastIndexAny(text, " ,-")+1:]))
	}
	load, _, _ = bytes.Cut(load, []byte("/"))
	runnable, _ := lastNumber(load)
	highest, err := lastNumber(bytes.TrimSpace(online))
	return err == nil && runnable > 2*(highest+1)
}
