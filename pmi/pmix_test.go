package pmi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// These tests cover what Open MPI's programs, in test/launcher, do not show.

func helloX(name string, rank int) string {
	body := append(packer("native\x00").u32(8), "uid.gid.\x00"+name+"\x00"...).u32(rank)
	body = append(body, "5.0.8\x00v3\x00\x01hash\x00"...)
	header := make([]byte, pmixHeaderSize)
	binary.NativeEndian.PutUint32(header[8:], uint32(len(body)))
	return string(header) + string(body)
}

const testTag = 101

func frameX(body packer) string {
	return string(append(packer(nil).u32(0).u32(testTag).u32(len(body)).u32(0), body...))
}

func commandX(command byte) packer { return append(packer(nil).item(), command) }

func commitX(pairs map[byte]string) string {
	body := commandX(pmixCommit)
	for scope, data := range pairs {
		body = append(append(body.item(), scope).item(), 1).bytes([]byte(data))
	}
	return frameX(body)
}

func getX(rank int, immediate bool) string {
	body := commandX(pmixGet).item().str("job").item().u32(rank)
	if immediate {
		return frameX(append(body.item().size(1).item().str("pmix.immediate").u32(0).u16(typeBool), 1))
	}
	return frameX(body.item().size(0))
}

func fenceOver(ranks ...int) string {
	body := commandX(pmixFence).item().size(len(ranks)).u32(len(ranks))
	for _, rank := range ranks {
		body = body.str("job").u32(rank)
	}
	return frameX(body.item().size(0))
}

func greetX(s *stage, rank int) string {
	name := fmt.Sprint("x", rank)
	_ = s.send(name, 1+rank, helloX("job", rank), false)
	s.log = nil
	return name
}

// exchange sends a rank's request, and wants the given replies to whomever.
func (s *stage) exchange(t *testing.T, rank int, request string, want ...string) {
	t.Helper()
	if err := s.send(fmt.Sprint("x", rank), 1+rank, request, true); err != nil {
		t.Fatal(err)
	}
	if fmt.Sprintf("%q", s.log) != fmt.Sprintf("%q", want) {
		t.Fatalf("got %q, want %q", s.log, want)
	}
	s.log = nil
}

func replyX(rank int, body packer) string { return fmt.Sprint("x", rank, " < ", frameX(body)) }

func dataX(to, of int, pairs string) string {
	return replyX(to, statusBody(pmixOK).item().bytes(append(packer(nil).item().str("job").u32(of), pairs...)))
}

func TestPMIxGetsFollowScopes(t *testing.T) {
	s := newStage(0, 0, 1)
	greetX(s, 0)
	greetX(s, 1)
	ok, missing := statusBody(pmixOK), statusBody(pmixNotFound)
	s.exchange(t, 0, getX(1, true), replyX(0, missing))
	s.exchange(t, 0, getX(2, false), replyX(0, missing))
	s.exchange(t, 0, getX(1, false))
	s.exchange(t, 1, commitX(map[byte]string{scopeLocal: "L", scopeRemote: "R", scopeGlobal: "G"}), replyX(1, ok), dataX(0, 1, "LG"))
	if got := s.fresh[remoteKey(1)]; got != "RG" {
		t.Errorf("other hosts would get %q", got)
	}
	// A get during a fence waits for what that brings.
	s.exchange(t, 0, fenceOver(pmixAllRanks)+getX(2, false))
	s.fresh[remoteKey(2)] = "far"
	s.exchange(t, 1, fenceOver(2, 1, 0), replyX(0, ok), replyX(1, ok), dataX(0, 2, "far"))
}

func TestPMIxFenceOverSomeRanks(t *testing.T) {
	s := newStage(0, 0, 0)
	greetX(s, 0)
	greetX(s, 2)
	s.exchange(t, 2, fenceOver(0, 2))
	s.exchange(t, 0, fenceOver(2, 0), replyX(2, statusBody(pmixOK)), replyX(0, statusBody(pmixOK)))
	s.exchange(t, 0, fenceOver(0, 7), replyX(0, statusBody(pmixNotSupported)))
	s.exchange(t, 0, frameX(commandX(9)), replyX(0, statusBody(pmixNotSupported)))
	s.exchange(t, 0, frameX(commandX(pmixDeregister)))
}

func TestPMIxHelloIsChecked(t *testing.T) {
	for _, hello := range []string{helloX("another", 0), helloX("job", 1), strings.Replace(helloX("job", 0), "v3", "v4", 1), strings.Repeat("\xff", 16)} {
		if s := newStage(0, 1); !errors.Is(s.send("x", 0, hello, false), ErrProtocol) || s.State(0).InSession {
			t.Errorf("%q was taken", hello)
		}
	}
}

func FuzzPMIx(f *testing.F) {
	for _, seed := range []string{
		frameX(commandX(pmixJobInfo)) + commitX(map[byte]string{scopeGlobal: "G"}) + fenceOver(pmixAllRanks) + getX(1, true),
		frameX(commandX(pmixAbort).item().u32(3).item().str("why")) + frameX(commandX(pmixFinalize)),
		frameX(commandX(pmixPublish).item().u32(0).item().size(1).item().str("name").u32(0).u16(typeString).str("port")),
		frameX(commandX(pmixLookup).item().u32(0).item().size(1).item().str("name")),
		frameX(commandX(pmixJobControl).item().size(0).item().size(1).item().str("pmix.reg.cleanup").u32(0).u16(typeString).str("/a,/b")),
		frameX(commandX(pmixConstruct).item().str("g").item().size(1).item().str("job").u32(pmixAllRanks)),
	} {
		f.Add([]byte(seed), false)
	}
	fuzzServer(f, greetX)
}
