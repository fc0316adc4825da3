package launch

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A screen is a merger with three sources and a clock that the test moves.
type screen struct {
	merger
	text    strings.Builder
	sources [3]source
	now     time.Duration
}

func newScreen(labelled bool) *screen {
	s := &screen{now: 1}
	s.out = bufio.NewWriter(&s.text)
	for i := range s.sources {
		if labelled {
			s.sources[i].label = func() string { return fmt.Sprintf("[%d] ", i) }
		}
	}
	return s
}

func (s *screen) prints(source int, text string) *screen {
	s.write(&s.sources[source], []byte(text), s.now)
	return s
}

// after ticks as a console does, for as long as the merger asks for it.
func (s *screen) after(d time.Duration) *screen {
	for end := s.now + d; s.now < end; {
		if s.now += promptDelay; s.pending() {
			s.tick(s.now)
		}
	}
	return s
}

func (s *screen) String() string {
	_ = s.out.Flush()
	return s.text.String()
}

func (s *screen) shows(t *testing.T, want string) *screen {
	t.Helper()
	if got := s.String(); got != want {
		t.Fatalf("got %.200q, want %.200q", got, want)
	}
	return s
}

func TestPromptOwnsTheLine(t *testing.T) {
	newScreen(false).prints(0, "N = ").after(promptDelay).shows(t, "N = ").
		prints(1, "one\n").prints(2, "two\nthr").after(holdTime/2).shows(t, "N = ").
		prints(0, "7\n").shows(t, "N = 7\none\ntwo\nthr")
}

func TestOthersAreHeldForABoundedTime(t *testing.T) {
	newScreen(true).prints(0, "N = ").after(time.Minute).prints(1, "one\n").after(holdTime/2).shows(t, "[0] N = ").
		after(holdTime).shows(t, "[0] N = \n[1] one\n").prints(0, "7\n").shows(t, "[0] N = \n[1] one\n[0] 7\n")
	newScreen(true).prints(0, "A? ").prints(1, "B? ").after(holdTime/2).shows(t, "[0] A? ").after(holdTime).shows(t, "[0] A? \n[1] B? ")
}

func TestOthersAreHeldInBoundedMemory(t *testing.T) {
	s := newScreen(false).prints(0, "N = ").after(promptDelay)
	for range 2 * holdBytes / chunkSize {
		if s.prints(1, strings.Repeat("x", chunkSize)); s.held > holdBytes {
			t.Fatalf("%d bytes are held", s.held)
		}
	}
}

func TestEndOfAStdioBufferIsNoPrompt(t *testing.T) {
	block := strings.Repeat("x", stdioBlock-3) + "\n"
	newScreen(false).prints(0, block+"AB").after(time.Minute).prints(1, "one\n").shows(t, block+"one\n").
		prints(0, "CD\n").shows(t, block+"one\nABCD\n")
}

func TestLastLineNeedsNoNewline(t *testing.T) {
	newScreen(false).prints(0, "end").prints(0, "").shows(t, "end").prints(1, "next").prints(1, "").shows(t, "endnext")
	newScreen(true).prints(0, "end").prints(0, "").prints(1, "next\n").shows(t, "[0] end\n[1] next\n")
}

// However writes are cut and interleaved, lines stay whole as long as nobody takes longer than holdTime.
func TestLinesStayWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScreen(rapid.Bool().Draw(t, "labelled"))
		var left, want, got [3]string
		for i := range left {
			for _, length := range rapid.SliceOfN(rapid.SampledFrom([]int{1, 5, stdioBlock - 1, longLine + 1}), 0, 6).Draw(t, "lines") {
				left[i] += strings.Repeat(fmt.Sprint(i), length) + "\n"
			}
		}
		want = left
		for step := 0; left != [3]string{}; step++ {
			i, n := step%3, 1<<30
			if step < 60 {
				i, n = rapid.IntRange(0, 2).Draw(t, "source"), rapid.SampledFrom([]int{1, 3, stdioBlock, longLine}).Draw(t, "size")
				s.after(rapid.SampledFrom([]time.Duration{0, 0, promptDelay}).Draw(t, "pause"))
			}
			if n = min(n, len(left[i])); n > 0 {
				s.prints(i, left[i][:n])
				left[i] = left[i][n:]
			}
		}
		for line := range strings.Lines(s.after(promptDelay).String()) {
			i := int(line[len(line)-2] - '0')
			if label := s.sources[i].label; label != nil {
				line = line[len(label()):]
			}
			got[i] += line
		}
		if got != want || s.held != 0 {
			t.Fatalf("got %.100q, want %.100q", got, want)
		}
	})
}
