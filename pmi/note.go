package pmi

import (
	"encoding/hex"
	"strings"
	"unicode"
)

// A rank's notes are bounded, in bytes each and in number for a host.
const (
	maxNote  = 200
	maxNotes = 64
)

// Note gives Tutti's launcher a line for its report on the job. Like Abort it never waits.
// Under other launchers it does nothing.
func (c *Client) Note(text string) {
	if strings.HasPrefix(c.name, JobNamePrefix) {
		_ = c.send(newMessage("note", "text", hex.EncodeToString([]byte(text[:min(len(text), maxNote)])))) // without a launcher there is nobody to tell
	}
}

// Notes returns the lines of [Client.Note], each with the number of times that it came.
func (s *Server) Notes() map[string]int { return s.notes }

func (s *Server) note(request message) {
	raw, err := hex.DecodeString(request.text("text"))
	text := string(raw)
	if err != nil || text == "" || len(text) > maxNote || strings.ContainsFunc(text, unicode.IsControl) {
		return
	}
	if s.notes == nil {
		s.notes = map[string]int{}
	}
	if len(s.notes) < maxNotes || s.notes[text] > 0 {
		s.notes[text]++
	}
}
