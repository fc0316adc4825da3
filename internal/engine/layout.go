package engine

import (
	"reflect"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/group"
)

// A Layout tells a debugger how to read the queues out of a stopped process, which then need
// not keep a copy for it. It is struct tutti_layout of capi/bridge/layout.h, which explains the fields.
type Layout struct {
	Engine, WorldSize                                     uintptr
	Listed, Requests, FirstMessage                        uintptr
	ChannelID, ChannelPeers, ChannelRank, ChannelName     uintptr
	GroupSize, GroupFirst, GroupStride, GroupPeers        uintptr
	RequestSize, Kind, Stage, Rank, Tag, Channel, Buffer  uintptr
	Bytes, Order, Source, MatchedTag, MatchedBytes        uintptr
	Sending, Receiving, Queued, Offered, Posted, Complete uintptr
	Suspended                                             uintptr
	MessageSize, Later, MessageChannel, MessageTag        uintptr
	MessageSource, MessageBytes, MessageData              uintptr
}

// Layout returns the engine's layout. Nothing that it leads to is on a stack, so nothing moves.
func (e *Engine) Layout() Layout {
	var (
		ch Channel
		r  request
		m  Message
	)
	ofGroup := func(name string) uintptr {
		field, _ := reflect.TypeFor[group.Group]().FieldByName(name) // a test reads groups of both kinds
		return field.Offset
	}
	status, envelope := unsafe.Offsetof(r.status), unsafe.Offsetof(m.entries)+unsafe.Offsetof(m.entries[0].key)
	return Layout{
		Engine: uintptr(unsafe.Pointer(e)), WorldSize: uintptr(e.Size),
		Listed: unsafe.Offsetof(e.listed), Requests: unsafe.Offsetof(e.requests), FirstMessage: unsafe.Offsetof(e.first),

		ChannelID: unsafe.Offsetof(ch.ID), ChannelPeers: unsafe.Offsetof(ch.Peers),
		ChannelRank: unsafe.Offsetof(ch.Rank), ChannelName: unsafe.Offsetof(ch.Name),
		GroupSize: ofGroup("size"), GroupFirst: ofGroup("first"), GroupStride: ofGroup("stride"), GroupPeers: ofGroup("peers"),

		RequestSize: unsafe.Sizeof(r), Kind: unsafe.Offsetof(r.kind), Stage: unsafe.Offsetof(r.stage),
		Rank: unsafe.Offsetof(r.rank), Tag: unsafe.Offsetof(r.tag), Channel: unsafe.Offsetof(r.channel),
		Buffer: unsafe.Offsetof(r.buffer) + unsafe.Offsetof(r.buffer.Ptr), Bytes: unsafe.Offsetof(r.size), Order: unsafe.Offsetof(r.order),
		Source: status + unsafe.Offsetof(r.status.Source), MatchedTag: status + unsafe.Offsetof(r.status.Tag),
		MatchedBytes: status + unsafe.Offsetof(r.status.Bytes),
		Sending:      uintptr(sending), Receiving: uintptr(receiving), Queued: uintptr(queued), Offered: uintptr(offered),
		Posted: uintptr(posted), Complete: uintptr(completed), Suspended: uintptr(suspended),

		MessageSize: unsafe.Sizeof(m), Later: unsafe.Offsetof(m.later),
		MessageChannel: envelope + unsafe.Offsetof(m.entries[0].key.channel), MessageTag: envelope + unsafe.Offsetof(m.entries[0].key.tag),
		MessageSource: unsafe.Offsetof(m.source), MessageBytes: unsafe.Offsetof(m.size), MessageData: unsafe.Offsetof(m.data),
	}
}
