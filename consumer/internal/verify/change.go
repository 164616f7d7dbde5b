package verify

import "encoding/binary"

// cell is a value as text, behind valueTag, or else one of the constants.
type cell string

const (
	// unsent and unchanged leave a row's value as it is: the change's schema lacks the column, or the source has left
	// the value out.
	unsent    cell = ""
	unchanged cell = "~"
	// unknown stands for a value that the topic does not tell. It matches any.
	unknown cell = "?"
	null    cell = "-"

	valueTag = '='
	// deleted is in place of the time of a soft delete, which is when it loaded.
	deleted cell = "=deleted"
)

func valueOf(text []byte) cell { return cell(string(valueTag) + string(text)) }

func (c cell) isValue() bool { return c != "" && c[0] == valueTag }

func (c cell) isAbsent() bool { return c == unsent || c == unchanged }

func (c cell) text() []byte { return []byte(c[1:]) }

type kind uint8

// The rows of one key sort in this order of kinds, where their order is not known otherwise.
const (
	// replacement says that a run has removed the earlier rows which have the same replace_by values.
	replacement kind = iota
	storedRow
	upsert
	deletion
)

type flags uint8

const (
	// unloaded is for a change that most likely has not loaded, such as a dead letter. A table is right with or without
	// it, since a letter is sent before its batch commits, and the next attempt may fare better.
	unloaded flags = 1 << iota
	// inFlight is for a change that loaded while the table was scanned. A table is right with or without it.
	inFlight
	// doubtful is for a change of which nothing says whether the table should have it. It is assumed to have loaded.
	doubtful
	// replayed is for a dead letter that has loaded, out of order.
	replayed
	// replaces is for a row of a run in the mode replace.
	replaces

	optional = unloaded | inFlight
)

// change is a row to write or delete, or else a stored row, which has only a scan and cells.
type change struct {
	scan  int // indexes verification.scans
	kind  kind
	flags flags
	lane  int // indexes table.lanes
	// offset is that of its record, and at the offset at which it took effect: a replacing run loads as a whole, where
	// its first part is.
	offset, at int64
	millis     int64  // its record's time
	position   string // "" unless the table has the position column
	cells      []cell // one for each of table.columns
}

func (c *change) is(any flags) bool { return c.flags&any != 0 }

func (c *change) encode(out []byte) []byte {
	for _, n := range [...]int64{int64(c.scan), int64(c.kind), int64(c.flags), int64(c.lane), c.offset, c.offset - c.at, c.millis} {
		out = binary.AppendVarint(out, n)
	}
	out = append(binary.AppendUvarint(out, uint64(len(c.position))), c.position...)
	for _, value := range c.cells {
		out = append(binary.AppendUvarint(out, uint64(len(value))), value...)
	}
	return out
}

// decodeChange appends the cells to a slice that the caller gives.
func decodeChange(encoded []byte, cells []cell) change {
	var numbers [7]int64
	for i := range numbers {
		n, size := binary.Varint(encoded)
		numbers[i], encoded = n, encoded[size:]
	}
	text, read := string(encoded), 0
	next := func() string {
		length, size := binary.Uvarint(encoded[read:])
		read += size + int(length)
		return text[read-int(length) : read]
	}
	c := change{
		scan: int(numbers[0]), kind: kind(numbers[1]), flags: flags(numbers[2]), lane: int(numbers[3]),
		offset: numbers[4], at: numbers[4] - numbers[5], millis: numbers[6], position: next(), cells: cells,
	}
	for read < len(encoded) {
		c.cells = append(c.cells, cell(next()))
	}
	return c
}
