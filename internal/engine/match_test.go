package engine

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func fits(pattern, envelope key) bool {
	return pattern.channel == envelope.channel &&
		(pattern.peer == AnySource || pattern.peer == envelope.peer) &&
		(pattern.tag == AnyTag || pattern.tag == envelope.tag)
}

// The model is MPI's rule as the standard words it: two plain lists, searched from the front.
func TestMatcherAgreesWithPlainLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m matcher
		var pool messagePool
		peers := []peer{{id: 0}, {id: 1}, {id: 2}}
		var receives []*request
		var messages []*Message
		tags := rapid.SampledFrom([]int32{0, 1, 3, 200}).Draw(t, "tags")
		draw := func(t *rapid.T, wild bool) key {
			k := key{rapid.Uint64Range(0, 1).Draw(t, "channel"), rapid.Int32Range(0, 2).Draw(t, "peer"), rapid.Int32Range(0, tags).Draw(t, "tag")}
			if wild {
				k = k.widen(rapid.SampledFrom([]int{0, 0, 0, 0, 1, 2, 3}).Draw(t, "pattern"))
			}
			return k
		}
		arrive := func(t *rapid.T) {
			k := draw(t, false)
			got := m.takeReceive(&peers[k.peer], k.channel, k.tag)
			if i := slices.IndexFunc(receives, func(r *request) bool { return fits(r.entry.key, k) }); i >= 0 {
				if got != receives[i] {
					t.Fatalf("message %v did not take receive %d", k, i)
				}
				receives = slices.Delete(receives, i, i+1)
				return
			}
			if got != nil {
				t.Fatalf("message %v took receive %v", k, got.entry.key)
			}
			msg := pool.newMessage(0)
			m.keep(msg, k)
			messages = append(messages, msg)
		}
		receive := func(t *rapid.T) {
			k := draw(t, true)
			got := m.findMessage(k)
			if i := slices.IndexFunc(messages, func(msg *Message) bool { return fits(k, msg.key()) }); i >= 0 {
				if got != messages[i] {
					t.Fatalf("receive %v did not take message %d", k, i)
				}
				m.takeMessage(got)
				pool.freeMessage(got)
				messages = slices.Delete(messages, i, i+1)
				return
			}
			if got != nil {
				t.Fatalf("receive %v took message %v", k, got.key())
			}
			r := new(request)
			if r.entry.owner, r.tag = r, k.tag; k.peer != AnySource {
				r.peer = &peers[k.peer]
			}
			m.post(r, k)
			receives = append(receives, r)
		}
		burst := func(step func(*rapid.T)) func(*rapid.T) {
			return func(t *rapid.T) {
				for range rapid.IntRange(1, 30).Draw(t, "burst") {
					step(t)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"arrive":  burst(arrive),
			"receive": burst(receive),
			"cancel": func(t *rapid.T) {
				if len(receives) > 0 {
					i := rapid.IntRange(0, len(receives)-1).Draw(t, "receive")
					m.unpost(receives[i])
					receives = slices.Delete(receives, i, i+1)
				}
			},
			"recall": func(t *rapid.T) {
				if len(messages) > 0 {
					i := rapid.IntRange(0, len(messages)-1).Draw(t, "message")
					m.takeMessage(messages[i])
					messages = slices.Delete(messages, i, i+1)
				}
			},
		})
	})
}
