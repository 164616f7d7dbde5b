package rows

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/driftgate/driftgate/schema"
)

const digestBytes = 16

// digester identifies a row by the values of some columns. Digests are stored, so their form can never change. They
// are made from the values' text, which stays the same when a type widens.
type digester struct {
	vectors []*schema.Vector
	text    []byte
}

func newDigester(s *Sieve, columns []string) *digester {
	d := &digester{}
	for _, name := range columns {
		d.vectors = append(d.vectors, s.Vector(name))
	}
	return d
}

func (d *digester) of(row int) string { return string(d.appendTo(nil, row)) }

func (d *digester) appendTo(out []byte, row int) []byte {
	text, end := d.text[:0], 0
	for _, v := range d.vectors {
		if v.Null(row) {
			text = binary.BigEndian.AppendUint32(text, 0)
			continue
		}
		start := len(text)
		text = appendValue(text, v, row)
		text = binary.BigEndian.AppendUint32(text, uint32(len(text)-start+1))
		end = len(text)
	}
	d.text = text
	// NULLs at the end are left out, so that a row keeps its digest when its table gets a new column.
	sum := sha256.Sum256(text[:end])
	return hex.AppendEncode(out, sum[:digestBytes])
}

func appendValue(out []byte, v *schema.Vector, row int) []byte {
	switch {
	case v.Kind() == schema.Decimal:
		return append(out, v.Shortest(row)...)
	case v.Kind() == schema.Float:
		return strconv.AppendFloat(out, v.Float(row), 'f', -1, 64)
	case v.Kind() == schema.Text && v.Type().Padded:
		return append(out, bytes.TrimRight(v.Bytes(row), " ")...)
	}
	return v.Format(out, row)
}
