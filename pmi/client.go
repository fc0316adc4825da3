package pmi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// MaxValue is the longest value that [Client.Put] takes. With it, the whole
// request fits the 1,024 bytes that Slurm reads at once.
const MaxValue = 640

// MaxKey is the longest key that [Client.Put] takes.
const MaxKey = maxKey - 1

// ErrNotFound means that no rank has put the key before the last barrier.
var ErrNotFound = errors.New("key not found")

// A Client is one rank's session with a PMI server. Its methods are safe from
// any goroutine, and run one at a time, except Abort and ReportLost.
//
// The protocol cannot withdraw a request. After a call was cancelled, only
// Abort and Close are of use.
type Client struct {
	rank, size int
	name       string
	framed     bool // PMI-2
	spawned    bool
	appnum     int // PMI-2 only

	mu     sync.Mutex // held from a request to its reply
	input  []byte
	broken error

	closing sync.RWMutex // keeps fd open under Abort
	fd      int
}

// Rank returns the caller's rank.
func (c *Client) Rank() int { return c.rank }

// Size returns the number of ranks in the job.
func (c *Client) Size() int { return c.size }

// JobName returns the name of the job's key space, which all its ranks share.
// It is not a secret.
func (c *Client) JobName() string { return c.name }

// Spawned reports whether a rank of another job has started this one.
func (c *Client) Spawned() bool { return c.spawned }

func (c *Client) greet1(ctx context.Context) error {
	if _, err := c.call(ctx, newMessage("init", "pmi_version", "1", "pmi_subversion", "1"), "response_to_init"); err != nil {
		return err
	}
	reply, err := c.call(ctx, newMessage("get_my_kvsname"), "my_kvsname")
	c.name = reply.text("kvsname")
	return err
}

func (c *Client) greet2(ctx context.Context, jobID string) error {
	if _, err := c.call(ctx, newMessage("init", "pmi_version", "2", "pmi_subversion", "0"), "response_to_init"); err != nil {
		return err
	}
	c.framed = true
	request := newMessage("fullinit", "pmirank", strconv.Itoa(c.rank), "threaded", "FALSE")
	if jobID != "" {
		request.fields = slices.Insert(request.fields, 0, field{"pmijobid", jobID})
	}
	reply, err := c.call2(ctx, request)
	if err != nil {
		return err
	}
	c.spawned = c.spawned || reply.text("spawner-jobid") != ""
	if c.appnum, err = reply.number("appnum"); err != nil {
		return err
	}
	reply, err = c.call2(ctx, newMessage("job-getid"))
	c.name = reply.text("jobid")
	return err
}

// AppNum returns the index of the caller's program on the launcher's command
// line, or -1 if the server does not say.
func (c *Client) AppNum(ctx context.Context) (int, error) {
	if c.framed {
		return c.appnum, nil
	}
	reply, err := c.call(ctx, newMessage("get_appnum"), "appnum")
	if err != nil {
		return 0, fmt.Errorf("pmi: %w", err)
	}
	return reply.number("appnum")
}

// checkWord refuses text that some server would cut or misread.
func checkWord(what, text string, limit int) error {
	unsafe := func(r rune) bool { return r <= ' ' || r > '~' || r == ';' || r == '\\' }
	if text == "" || len(text) > limit || strings.ContainsFunc(text, unsafe) {
		return fmt.Errorf("pmi: %s %.80q must be 1 to %d printable ASCII characters, with no blank, semicolon or backslash", what, text, limit)
	}
	return nil
}

// Put stores value under key, for all ranks to read after the next barrier.
// Both are printable ASCII with no blank, semicolon or backslash, and of at
// most [MaxKey] and [MaxValue] bytes.
func (c *Client) Put(ctx context.Context, key, value string) error {
	err := errors.Join(checkWord("key", key, MaxKey), checkWord("value", value, MaxValue))
	if err != nil {
		return err
	}
	if c.framed {
		_, err = c.call2(ctx, newMessage("kvs-put", "key", key, "value", value))
	} else {
		_, err = c.call(ctx, newMessage("put", "kvsname", c.name, "key", key, "value", value), "put_result")
	}
	return annotate("put "+key, err)
}

// Barrier returns when every rank has called it.
func (c *Client) Barrier(ctx context.Context) (err error) {
	if c.framed {
		_, err = c.call2(ctx, newMessage("kvs-fence"))
	} else {
		_, err = c.call(ctx, newMessage("barrier_in"), "barrier_out")
	}
	return annotate("barrier", err)
}

// Get returns the value of key, or an error that wraps [ErrNotFound].
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	if err := checkWord("key", key, MaxKey); err != nil {
		return "", err
	}
	var reply message
	var err error
	switch {
	case !c.framed:
		reply, err = c.call(ctx, newMessage("get", "kvsname", c.name, "key", key), "get_result")
	case key == MappingKey:
		reply, err = c.call2(ctx, newMessage("info-getjobattr", "key", key))
	default:
		reply, err = c.call2(ctx, newMessage("kvs-get", "jobid", c.name, "srcid", "-1", "key", key))
	}
	if reply.failed() || err == nil && reply.text("value") == "" {
		err = ErrNotFound
	}
	if err != nil {
		return "", annotate("get "+key, err)
	}
	return reply.text("value"), nil
}

// Mapping returns which ranks share a host, at the cost of one get. The error
// wraps [ErrNotFound] if the server does not say.
func (c *Client) Mapping(ctx context.Context) (Mapping, error) {
	text, err := c.Get(ctx, MappingKey)
	if err != nil {
		return Mapping{}, err
	}
	return ParseMapping(text)
}

// Neighbours is the result of a ring exchange.
type Neighbours struct {
	Position    int    // in the ring; it need not equal the rank
	Left, Right string // the values given at the positions before and after
}

// Ring gives value to the caller's two neighbours in a ring of all ranks, and
// returns theirs. It needs [Connect2], and Tutti's or Slurm's server.
func (c *Client) Ring(ctx context.Context, value string) (Neighbours, error) {
	if !c.framed {
		return Neighbours{}, fmt.Errorf("pmi: ring: needs PMI-2: %w", errors.ErrUnsupported)
	}
	if err := checkWord("value", value, MaxValue); err != nil {
		return Neighbours{}, err
	}
	reply, err := c.call2(ctx, newMessage("ring", "ring-count", "1", "ring-left", value, "ring-right", value))
	if err != nil {
		return Neighbours{}, annotate("ring", err)
	}
	position, err := reply.number("ring-count")
	return Neighbours{position, reply.text("ring-left"), reply.text("ring-right")}, annotate("ring", err)
}

// Abort asks the launcher to end the whole job with the exit code. It returns
// once the request is sent; the caller should then exit with the same code.
func (c *Client) Abort(code int) error {
	request := newMessage("abort", "exitcode", strconv.Itoa(code))
	if c.framed {
		request.fields = append(request.fields, field{"isworld", "TRUE"}, field{"msg", "abort"})
	}
	return annotate("abort", c.send(request))
}

// ReportLost tells Tutti's launcher that the caller has lost the given rank.
// Should the caller then fail, the launcher blames that rank's failure
// instead, whichever it sees first. Like Abort it never waits. Under other
// launchers it does nothing.
func (c *Client) ReportLost(rank int) {
	if strings.HasPrefix(c.name, JobNamePrefix) {
		_ = c.send(newMessage("lost", "rank", strconv.Itoa(rank))) // without a launcher there is nobody to tell
	}
}

// Finalize tells the server that the rank ends in good order, and closes the
// client. It does not wait for other ranks.
func (c *Client) Finalize(ctx context.Context) (err error) {
	if c.framed {
		_, err = c.call2(ctx, newMessage("finalize"))
	} else {
		_, err = c.call(ctx, newMessage("finalize"), "finalize_ack")
	}
	return errors.Join(annotate("finalize", err), c.Close())
}

// Close drops the connection. Without Finalize, launchers take that for a
// failure of the rank. Closing twice is harmless.
func (c *Client) Close() error {
	c.interrupt()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing.Lock()
	defer c.closing.Unlock()
	if c.fd < 0 {
		return nil
	}
	fd := c.fd
	c.fd, c.broken = -1, errors.New("the client is closed")
	return unix.Close(fd)
}

// interrupt wakes a call that waits for its reply. It leaves an idle socket
// alone, since a wrapper script may pass that on to its next program.
func (c *Client) interrupt() {
	if c.mu.TryLock() {
		c.mu.Unlock()
		return
	}
	c.stopReading()
}

func (c *Client) stopReading() {
	c.closing.RLock()
	defer c.closing.RUnlock()
	_ = unix.Shutdown(c.fd, unix.SHUT_RD) // fails only if there is no reader to wake
}

func annotate(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pmi: %s: %w", operation, err)
}

func (c *Client) call2(ctx context.Context, request message) (message, error) {
	return c.call(ctx, request, request.cmd+"-response")
}

// call sends a request and returns its reply, also when that is a refusal.
func (c *Client) call(ctx context.Context, request message, want string) (message, error) {
	return c.exchange(ctx, request.cmd, c.encode(request), want)
}

func (c *Client) exchange(ctx context.Context, command string, request []byte, want string) (reply message, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil {
		return reply, c.broken
	}
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	if c.broken = c.write(request); c.broken == nil {
		reply, c.broken = c.receive(ctx)
	}
	if c.broken == nil && reply.cmd != want {
		c.broken = fmt.Errorf("%w: %s was answered by %.40q", ErrProtocol, command, reply.cmd)
	}
	switch {
	case c.broken != nil:
		return message{}, c.broken
	case reply.text("msg") == refusalTaken:
		return reply, ErrTaken
	case reply.failed():
		return reply, fmt.Errorf("the server refused %s: rc=%s %s", command, reply.text("rc"), reply.text("msg")+reply.text("errmsg"))
	}
	return reply, nil
}

func (c *Client) encode(request message) []byte {
	if c.framed {
		return request.appendFrame(nil)
	}
	return request.appendLine(nil)
}

func (c *Client) send(request message) error { return c.write(c.encode(request)) }

// write writes a request in one piece, which Slurm's server relies on.
func (c *Client) write(data []byte) error {
	c.closing.RLock()
	defer c.closing.RUnlock()
	for len(data) > 0 {
		n, err := unix.SendmsgN(c.fd, data, nil, nil, unix.MSG_NOSIGNAL)
		if err == nil {
			data = data[n:]
		} else if err = c.retry(err, unix.POLLOUT); err != nil {
			return err
		}
	}
	return nil
}

// retry returns nil once a system call that failed with err is worth repeating.
func (c *Client) retry(err error, event int16) error {
	if errors.Is(err, unix.EAGAIN) {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(c.fd), Events: event}}, -1)
	}
	if err == nil || errors.Is(err, unix.EINTR) {
		return nil
	}
	return fmt.Errorf("lost the launcher: %w", err)
}

func (c *Client) receive(ctx context.Context) (message, error) {
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, c.stopReading)()
	}
	for {
		reply, n, err := c.decode()
		if n > 0 || err != nil {
			c.input = c.input[:copy(c.input, c.input[n:])]
			return reply, err
		}
		c.input = slices.Grow(c.input, 512)
		n, err = unix.Read(c.fd, c.input[len(c.input):cap(c.input)])
		switch {
		case n > 0:
			c.input = c.input[:len(c.input)+n]
			continue
		case ctx.Err() != nil:
			return message{}, context.Cause(ctx)
		case err == nil:
			err = io.ErrUnexpectedEOF
		}
		if err := c.retry(err, unix.POLLIN); err != nil {
			return message{}, err
		}
	}
}

// decode returns the first message of the input and its size, which is 0 if it is incomplete.
func (c *Client) decode() (m message, n int, err error) {
	if c.framed {
		if n, err = frameLength(c.input); n > 0 {
			m, err = parseFrame(string(c.input[lengthDigits:n]))
		}
		return m, n, err
	}
	if n = bytes.IndexByte(c.input, '\n') + 1; n > 0 {
		m, err = parseLine(string(c.input[:n-1]))
	} else if len(c.input) > maxMessage {
		err = fmt.Errorf("%w: a line is longer than %d bytes", ErrProtocol, maxMessage)
	}
	return m, n, err
}
