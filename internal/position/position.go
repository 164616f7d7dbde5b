// Package position is the format of the column that orders a change stream's rows between partitions.
//
// A position is [Length] lower-case hex digits, in four fields of fixed width, so that positions sort as text:
//
//	source time in µs (14) | place in the source's log (28) | stream (10) | Kafka offset (12)
//
// Time comes first because a log starts again after a restore, and because a transaction that was open during a
// snapshot has a lower place in it than the snapshot's rows. A stream is one partition of one topic. The last two
// fields together are the change's origin.
//
// In a stored row, a second origin may follow: that of the last change which lost against the row, or of the row from
// another stream which it replaced. It has no part in the order. It tells a resync that the row's key was met.
//
// The format is stored in users' tables, and so can never change.
package position

import (
	"encoding/binary"
	"hash/fnv"
)

// Column is the name of the managed column.
const Column = "__dpone__position"

// These are the widths of the fields, and where they start, counted from 0.
const (
	timeWidth   = 14
	logWidth    = 28
	StreamWidth = 10
	OffsetWidth = 12
	OriginWidth = StreamWidth + OffsetWidth

	StreamAt = timeWidth + logWidth
	OffsetAt = StreamAt + StreamWidth

	// Length is that of a change's position.
	Length = OffsetAt + OffsetWidth
	// MaxLength is what the column must hold.
	MaxLength = Length + OriginWidth
)

// Log is a place in the source's log. The zero Log stands for none, and is the lowest.
type Log struct{ high, low uint64 } // of 48 and 64 bits

// Number is the Log of PostgreSQL's lsn or Oracle's scn. within orders the changes that share the number.
func Number(n uint64, within uint32) Log { return Log{high: n >> 16, low: n<<48 | uint64(within)} }

// Binlog is the Log of MySQL's pos and row, in the file whose name ends with that number.
func Binlog(file uint32, pos uint64, row uint32) Log {
	pos = min(pos, 1<<48-1)
	return Log{high: uint64(file)<<16 | pos>>32, low: pos<<32 | uint64(row)}
}

// LSN is the Log of SQL Server's change_lsn and event_serial_no. A row is locked from its change until the commit, so
// change_lsn alone orders one row's changes. A snapshot's row has none, and takes its commit_lsn.
func LSN(lsn [10]byte, serial uint32) Log {
	return Log{
		high: binary.BigEndian.Uint64(lsn[:8]) >> 16,
		low:  uint64(binary.BigEndian.Uint32(lsn[6:]))<<32 | uint64(serial),
	}
}

// Stream returns the stream field of a partition. No two partitions of a topic share one.
func Stream(topic, topicID string, partition int32) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(topic + "/" + topicID)) // A hash never fails.
	sum := hash.Sum64()
	return string(appendHex(nil, (sum^sum>>32)<<8+uint64(partition), StreamWidth))
}

// Position is where a change was made, and where it was read.
type Position struct {
	Micros int64 // the source's time since 1970
	Log    Log
	Stream string // from Stream
	Offset int64
}

// Append appends the position's text, and allocates nothing if out has room. A time before 1970 counts as 1970.
func (p Position) Append(out []byte) []byte {
	out = appendClamped(out, p.Micros, timeWidth)
	out = appendHex(appendHex(out, p.Log.high, logWidth-16), p.Log.low, 16)
	return appendClamped(append(out, p.Stream...), p.Offset, OffsetWidth)
}

func (p Position) String() string { return string(p.Append(make([]byte, 0, Length))) }

// Offset returns the offset field for a Kafka offset.
func Offset(offset int64) string { return string(appendClamped(nil, offset, OffsetWidth)) }

func appendClamped(out []byte, n int64, width int) []byte {
	return appendHex(out, uint64(min(max(n, 0), 1<<(4*width)-1)), width)
}

// appendHex appends the last width digits of n.
func appendHex(out []byte, n uint64, width int) []byte {
	for shift := 4 * (width - 1); shift >= 0; shift -= 4 {
		out = append(out, "0123456789abcdef"[n>>shift&15])
	}
	return out
}
