package agree

import "math"

// A Kind says what a message means.
type Kind uint8

// The kinds of messages.
const (
	Report   Kind = iota // up: the contributions of a subtree
	Decision             // down, or up to a new parent
	Confirm              // up: all of a subtree holds the decision
	Done                 // every living rank holds it
	Ask                  // to an orphan: answer at the latest when you are done
	kinds
)

// A Message passes between two machines. Only a Report and a Decision have a Value.
type Message struct {
	Kind  Kind
	Value Value
}

const headWords = 4

// MaxWords is the length of the longest message among size ranks.
func MaxWords(size int) int { return headWords + 2*size }

// Words encodes the message: its kind, the flags, the number of failed ranks, and both sets.
func (m Message) Words() []uint64 {
	v := m.Value
	words := []uint64{uint64(m.Kind), v.Flags[0], v.Flags[1], uint64(len(v.Failed))}
	for _, set := range [...][]int{v.Failed, v.Acked} {
		for _, rank := range set {
			words = append(words, uint64(rank))
		}
	}
	return words
}

// Decode is the reverse of Words. It reports whether they are a message among size ranks.
func Decode(words []uint64, size int) (m Message, ok bool) {
	if len(words) < headWords || words[0] >= uint64(kinds) || words[3] > uint64(len(words)-headWords) {
		return m, false
	}
	split := headWords + int(words[3])
	failed, okFailed := decodeSet(words[headWords:split], size)
	acked, okAcked := decodeSet(words[split:], size)
	return Message{Kind(words[0]), Value{[2]uint64(words[1:3]), failed, acked}}, okFailed && okAcked
}

func decodeSet(words []uint64, size int) (set []int, ok bool) {
	for i, word := range words {
		if word >= uint64(min(size, math.MaxInt32)) || i > 0 && word <= words[i-1] {
			return nil, false
		}
		set = append(set, int(word))
	}
	return set, true
}
