package guest

import (
	"encoding/binary"
	"math"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/wire"
)

const publicKeySize = 32

// MaxCard is the size of the longest encoded Card.
const MaxCard = 64 + publicKeySize + wire.MaxAddresses*(1+16)

// A Card tells a process of another world how to call its owner. It holds no secret.
type Card struct {
	Name      engine.Name
	host      int
	site      wire.Site // empty if it listens on loopback alone
	port      uint16
	publicKey []byte
}

// Append encodes the card.
func (c Card) Append(b []byte) []byte {
	b = wire.AppendBytes(b, binary.LittleEndian.AppendUint64(nil, c.Name.World))
	b = wire.AppendNumber(wire.AppendNumber(b, c.Name.Rank), c.host)
	return wire.AppendBytes(wire.AppendNumber(c.site.Append(b), int(c.port)), c.publicKey)
}

// Decode reads a card.
func Decode(d *wire.Decoder) Card {
	world, rank, host, site, port, key := d.Bytes(), d.Number(), d.Number(), d.Site(), d.Number(), d.Bytes()
	ok := len(world) == 8 && port <= math.MaxUint16 && len(key) == publicKeySize
	if d.Require(ok); !ok {
		return Card{}
	}
	return Card{engine.Name{World: binary.LittleEndian.Uint64(world), Rank: rank}, host, site, uint16(port), key}
}
