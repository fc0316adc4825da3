package resolve

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"
)

// The little of RFC 1035's messages that an address needs. Package dnsmessage would do, but
// its tables are built at the start of every program.
const (
	headerSize         = 12
	typeA, typeAAAA    = 1, 28
	classInternet      = 1
	maxLabel, maxQuery = 63, headerSize + 255 + 4

	codeSuccess, codeNoSuchName = 0, 3
)

var errBadName = errors.New("not a valid host name")

// ask returns a query, with a random id, about a name that ends in a dot.
func ask(name string, kind uint16) ([]byte, error) {
	const recursionDesired = 1
	b := []byte{2: recursionDesired, 5: 1, headerSize - 1: 0} // one question
	_, _ = rand.Read(b[:2])                                   // never fails
	for label := range strings.SplitSeq(strings.TrimSuffix(name, "."), ".") {
		if label == "" || len(label) > maxLabel {
			return nil, errBadName
		}
		b = append(append(b, byte(len(label))), label...)
	}
	b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(append(b, 0), kind), classInternet)
	if len(b) > maxQuery {
		return nil, errBadName
	}
	return b, nil
}

// answer reports whether a packet is the reply to a query, and returns its addresses as far
// as it is whole.
func answer(query, packet []byte) (addresses []netip.Addr, code byte, ok bool) {
	const isReply = 0x80
	if len(packet) < len(query) || !bytes.Equal(packet[:2], query[:2]) || packet[2]&isReply == 0 ||
		!bytes.EqualFold(packet[headerSize:len(query)], query[headerSize:]) {
		return nil, codeSuccess, false
	}
	rest := packet[len(query):]
	for range binary.BigEndian.Uint16(packet[6:]) {
		const fixed = 10 // type, class, time to live, length
		if rest = skipName(rest); len(rest) < fixed {
			break
		}
		kind, end := binary.BigEndian.Uint16(rest), fixed+int(binary.BigEndian.Uint16(rest[8:]))
		if end > len(rest) {
			break
		}
		if ip, ok := netip.AddrFromSlice(rest[fixed:end]); ok && (kind == typeA || kind == typeAAAA) {
			addresses = append(addresses, ip.Unmap())
		}
		rest = rest[end:]
	}
	return addresses, packet[3] & 0xf, true
}

// skipName returns what follows a name, which ends in an empty label or a pointer of two bytes.
func skipName(b []byte) []byte {
	for len(b) > 0 {
		switch length := int(b[0]); {
		case length == 0:
			return b[1:]
		case length > maxLabel:
			return b[min(2, len(b)):]
		default:
			b = b[min(1+length, len(b)):]
		}
	}
	return nil
}
