package handler

import (
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
)

// A counter is a performance variable. A level is continuous and read-only. The others sum
// what happens while their handle is started.
type counter struct {
	name    string
	class   int
	meaning string
	read    func(engine.Counters) int
}

var counters = []counter{
	{"posted_receives", stdTPvarClassLevel, "Receives that no message has matched.", func(c engine.Counters) int { return c.Posted }},
	{"pending_sends", stdTPvarClassLevel, "Sends that are not complete.", func(c engine.Counters) int { return c.Sending }},
	{"unexpected_messages", stdTPvarClassLevel, "Messages that no receive has matched.", func(c engine.Counters) int { return c.Unexpected.Messages }},
	{"unexpected_bytes", stdTPvarClassLevel, "The size of the messages that no receive has matched.", func(c engine.Counters) int { return c.Unexpected.Bytes }},
	{"messages_sent", stdTPvarClassCounter, "Sends begun, with those inside collectives.", func(c engine.Counters) int { return c.Sent.Messages }},
	{"bytes_sent", stdTPvarClassAggregate, "The size of the sends begun.", func(c engine.Counters) int { return c.Sent.Bytes }},
	{"messages_received", stdTPvarClassCounter, "Messages matched, with those inside collectives.", func(c engine.Counters) int { return c.Received.Messages }},
	{"bytes_received", stdTPvarClassAggregate, "The size of the messages matched.", func(c engine.Counters) int { return c.Received.Bytes }},
}

func (c counter) sums() bool { return c.class != stdTPvarClassLevel }

// now is 0 until MPI starts, and keeps its last value after MPI_Finalize.
func (c counter) now() int {
	if e := process.engine.Load(); e != nil {
		return c.read(e.Counters())
	}
	return 0
}

// A meter is a handle of a counter.
type meter struct {
	counter
	started bool
	offset  int // the value, less the counter's if started
}

// A counterSession is an MPI_T_pvar_session.
type counterSession map[address]*meter

// exchange returns the value, and replaces it with what change makes of it.
func (m *meter) exchange(started bool, change func(int) int) int {
	now := m.now()
	value := m.offset + now*number(m.started)
	m.started, m.offset = started, change(value)-now*number(started)
	return value
}

func unchanged(value int) int { return value }
func zeroed(int) int          { return 0 }

func mpiTPvarGetNum() (int, error) { return len(counters), checkMPIT() }

func mpiTPvarGetIndex(name string, class int) (int, error) {
	return indexOf(counters, func(c counter) bool { return c.name == name && pvarclassConstants.out(c.class) == class })
}

func mpiTPvarGetInfo(index int, name address, nameLength, verbosity, class, t, enumtype array,
	meaning address, meaningLength, bound, readonly, continuous, atomic array,
) error {
	return withItem(counters, index, func(c counter) error {
		description{name, meaning, nameLength, meaningLength, verbosity, t, enumtype, bound}.fill(c.name, c.meaning, datatype.UnsignedLongLong)
		class.offer(pvarclassConstants.out(c.class))
		readonly.offer(number(!c.sums()))
		continuous.offer(number(!c.sums()))
		atomic.offer(number(c.sums()))
		return nil
	})
}

func mpiTPvarSessionCreate() (session address, err error) {
	err = withMPIT(func() error {
		session = newToolHandle()
		mpit.sessions[session] = counterSession{}
		return nil
	})
	return session, err
}

func withCounterSession(session address, do func(counterSession) error) error {
	return withMPIT(func() error {
		if s, ok := mpit.sessions[session]; ok {
			return do(s)
		}
		return toolError(stdTErrInvalidSession)
	})
}

func mpiTPvarSessionFree(session address) (address, error) {
	return 0, withCounterSession(session, func(counterSession) error { delete(mpit.sessions, session); return nil })
}

func mpiTPvarHandleAlloc(session address, index int, _ address) (handle address, count int, err error) {
	err = withCounterSession(session, func(s counterSession) error {
		if index < 0 || index >= len(counters) {
			return toolError(stdTErrInvalidIndex)
		}
		handle = newToolHandle()
		s[handle] = &meter{counter: counters[index], started: !counters[index].sums()}
		return nil
	})
	return handle, 1, err
}

func mpiTPvarHandleFree(session, handle address) (address, error) {
	return 0, withCounterSession(session, func(s counterSession) error {
		if s[handle] == nil {
			return toolError(stdTErrInvalidHandle)
		}
		delete(s, handle)
		return nil
	})
}

// withMeter runs do on a handle. If refusal is not 0, it is the code for a level.
func withMeter(session, handle, buffer address, refusal int, do func(*meter)) error {
	return withCounterSession(session, func(s counterSession) error {
		switch m := s[handle]; {
		case m == nil:
			return toolError(stdTErrInvalidHandle)
		case refusal != 0 && !m.sums():
			return toolError(refusal)
		case buffer == 0:
			return toolError(stdTErrInvalid)
		default:
			do(m)
			return nil
		}
	})
}

// withMeters is withMeter for the calls that have no buffer and accept MPI_T_PVAR_ALL_HANDLES.
func withMeters(session, handle address, refusal int, do func(*meter)) error {
	if handle != address(library.AllHandles) {
		return withMeter(session, handle, handle, refusal, do)
	}
	return withCounterSession(session, func(s counterSession) error {
		for _, m := range s {
			if m.sums() {
				do(m)
			}
		}
		return nil
	})
}

func mpiTPvarStart(session, handle address) error {
	return withMeters(session, handle, stdTErrPvarNoStartstop, func(m *meter) { m.exchange(true, unchanged) })
}

func mpiTPvarStop(session, handle address) error {
	return withMeters(session, handle, stdTErrPvarNoStartstop, func(m *meter) { m.exchange(false, unchanged) })
}

func mpiTPvarReset(session, handle address) error {
	return withMeters(session, handle, stdTErrPvarNoWrite, func(m *meter) { m.exchange(m.started, zeroed) })
}

func mpiTPvarRead(session, handle, buffer address) error {
	return withMeter(session, handle, buffer, 0, func(m *meter) { buffer.set(8, m.exchange(m.started, unchanged)) })
}

func mpiTPvarReadreset(session, handle, buffer address) error {
	return withMeter(session, handle, buffer, stdTErrPvarNoWrite, func(m *meter) { buffer.set(8, m.exchange(m.started, zeroed)) })
}

func mpiTPvarWrite(session, handle, buffer address) error {
	return withMeter(session, handle, buffer, stdTErrPvarNoWrite, func(m *meter) {
		m.exchange(m.started, func(int) int { return buffer.get(8) })
	})
}
