package engine

// A doorbell lets a service answer messages without keeping a goroutine in a receive.
type doorbell struct {
	channel uint64
	ring    func()
}

// OnArrival has ring called whenever a message comes on the channel that no receive is
// waiting for, and once now if one has come already. Ring runs with the engine's lock held,
// so it must neither block nor call the engine. An engine has one such channel.
func (e *Engine) OnArrival(ch *Channel, ring func()) {
	e.lock()
	defer e.unlock()
	e.doorbell = doorbell{ch.ID, ring}
	r := e.newRequest(event)
	defer e.recycle(r)
	r.channel, r.rank, r.tag = ch, AnySource, AnyTag
	if e.findMessage(e.aim(r)) != nil {
		ring()
	}
}

// Rest says that the service has answered. Its polls would otherwise pass for the program's,
// and keep the background from listening for the next message.
func (e *Engine) Rest() {
	e.lock()
	defer e.unlock()
	e.seen = e.polls
	e.ring()
}
