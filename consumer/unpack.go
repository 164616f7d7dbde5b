package consumer

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/consumer/internal/decode"
)

// unpacker bounds what a client unpacks between two polls. A fetch is bounded only as it
// is sent, and a megabyte can hold hundreds of batches that are each within the limit.
type unpacker struct {
	batches  kgo.Decompressor
	unpolled atomic.Int64
	active   atomic.Int32
}

// errUnpackedEnough makes the client keep the batches before, and fetch this one again.
var errUnpackedEnough = errors.New("enough is unpacked for one poll")

// newUnpacker borrows from a client that never connects, since only a client makes a decompressor with a limit.
func (c Config) newUnpacker() (*unpacker, error) {
	const slack = 1 << 20
	lender, err := c.client(kgo.MaxDecompressBatchBytes(decode.MaxMessageBytes + slack))
	if err != nil {
		return nil, err
	}
	defer lender.Close()
	return &unpacker{batches: lender.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}, nil
}

// Decompress implements kgo.Decompressor.
func (u *unpacker) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	const enough = 48 << 20
	if u.unpolled.Load() > enough {
		return nil, errUnpackedEnough
	}
	u.active.Add(1)
	defer u.active.Add(-1)
	data, err := u.batches.Decompress(packed, codec)
	u.unpolled.Add(int64(len(data)))
	return data, err
}

// polled makes room, unless another broker's fetch is being unpacked: that one must come to its end.
func (u *unpacker) polled() {
	if u.active.Load() == 0 {
		u.unpolled.Store(0)
	}
}
