package launch

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// linger is how long a rank's background children may go on writing after the host's last rank has ended.
	linger = 200 * time.Millisecond
	// A busy pipe grows to bigPipe, but only so many: the kernel limits a user's pipe memory.
	busyRead = 64 << 10
	bigPipe  = 1 << 20
	bigPipes = 16
)

// A collector reads the output of a host's ranks. While the launcher's reader
// is stalled so is the collector, and in the end the ranks are.
type collector struct {
	poller *poller[pipe]
	emit   func(*output)
	// bypass, if set, may move up to n bytes from a pipe to the stream's
	// destination without reading them, and returns how many it did.
	bypass func(p *pipe, n int) int
	finish watch // an eventfd
	buffer []byte
	grown  int
}

// A pipe is the reading end of a rank's stream.
type pipe struct {
	watch
	rank           int
	stream         Stream
	midLine, grown bool
}

func newCollector(emit func(*output)) (*collector, error) {
	p, err := newPoller[pipe]()
	if err != nil {
		return nil, err
	}
	c := &collector{poller: p, emit: emit}
	if c.finish.fd, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	return c, p.add(&c.finish, &pipe{rank: -1})
}

// open returns a descriptor for a rank to write to. With terminal, it is a
// pseudo-terminal if one can be had, so that stdio sends each line at once.
func (c *collector) open(rank int, stream Stream, terminal bool) (int, error) {
	var ends [2]int
	if !terminal || openTerminal(&ends) != nil {
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return -1, os.NewSyscallError("pipe2", err)
		}
	}
	p := &pipe{watch: watch{fd: ends[0]}, rank: rank, stream: stream}
	return ends[1], c.poller.add(&p.watch, p)
}

// openTerminal makes a pseudo-terminal that passes output through unchanged.
func openTerminal(ends *[2]int) error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return err
	}
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err == nil {
		modes.Oflag &^= unix.OPOST
		err = errors.Join(unix.IoctlSetTermios(master, unix.TCSETS, modes), unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	}
	if err == nil {
		slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
		if err = errno; errno == 0 {
			*ends = [2]int{master, int(slave)}
			return nil
		}
	}
	unix.Close(master)
	return err
}

// ranksEnded makes run return once the output that is left has been passed on.
func (c *collector) ranksEnded() {
	_, _ = unix.Write(c.finish.fd, []byte{1, 0, 0, 0, 0, 0, 0, 1}) // any count will do, and the first always fits
}

func (c *collector) run() {
	var events [128]unix.EpollEvent
	var deadline time.Time
	for timeout := -1; c.poller.len() > 0; {
		for _, event := range c.poller.wait(events[:], timeout) {
			switch p := c.poller.item(event); {
			case p.rank < 0:
				c.poller.remove(c.finish)
				deadline = time.Now().Add(linger)
			case event.Events&unix.EPOLLIN == 0 || c.read(p) == 0:
				c.close(p)
			}
		}
		if !deadline.IsZero() {
			if timeout = int(time.Until(deadline).Milliseconds()); timeout <= 0 {
				break
			}
		}
	}
	// Whoever holds these open is no rank. Take what a pipe can hold, and no more.
	for _, p := range c.poller.items() {
		_ = unix.SetNonblock(p.fd, true) // cannot fail on an open descriptor
		for left, n := bigPipe, 1; left > 0 && n > 0; left -= n {
			n = c.read(p)
		}
		c.close(p)
	}
}

// read passes on one read's worth, and returns its size, or 0 at the end.
func (c *collector) read(p *pipe) int {
	if c.buffer == nil {
		c.buffer = make([]byte, chunkSize)
	}
	buffer := c.buffer[:c.skipBulk(p)]
	n, err := unix.Read(p.fd, buffer)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(p.fd, buffer)
	}
	if n <= 0 {
		return 0
	}
	if n >= busyRead && !p.grown && c.grown < bigPipes {
		p.grown, c.grown = true, c.grown+1
		growPipe(p.fd)
	}
	p.midLine = c.buffer[n-1] != '\n'
	c.emit(&output{Rank: p.rank, Stream: p.stream, Data: c.buffer[:n]})
	return n
}

// skipBulk moves all but the end of a busy pipe's contents, since only the last
// newline matters, and returns how much to read next. What it leaves has the
// same remainder of a stdio block as the whole.
func (c *collector) skipBulk(p *pipe) int {
	if !p.grown || c.bypass == nil {
		return chunkSize
	}
	n, err := unix.IoctlGetUint32(p.fd, unix.TIOCINQ) // FIONREAD
	tail := stdioBlock + int(n)%stdioBlock
	if err != nil || n < busyRead || c.bypass(p, int(n)-tail) < int(n)-tail {
		return chunkSize
	}
	return tail
}

func growPipe(fd int) {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, bigPipe) // only speed depends on it
}

func (c *collector) close(p *pipe) {
	if p.midLine {
		c.emit(&output{Rank: p.rank, Stream: p.stream})
	}
	c.poller.remove(p.watch)
}
