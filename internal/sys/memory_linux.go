package sys

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CheckFits refuses a size beyond the machine's memory. Neither the Go heap nor a memfd
// fails such a request; the process would be killed instead.
func CheckFits(n int) error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return fmt.Errorf("sysinfo: %w", err)
	}
	if total := (info.Totalram + info.Totalswap) * uint64(info.Unit); uint64(n) > total {
		return fmt.Errorf("%d bytes wanted, and the machine has %d", n, total)
	}
	return nil
}
