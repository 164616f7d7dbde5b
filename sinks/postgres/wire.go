package postgres

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/driftgate/driftgate/schema"
)

// PostgreSQL counts from 2000-01-01.
const (
	epochDays    = 10957
	epochSeconds = epochDays * 24 * 60 * 60
)

// wireType is the type in which a column's values are staged.
type wireType struct {
	name string
	oid  uint32
}

func wireTypeOf(t schema.Type) wireType {
	switch {
	case t.Kind == schema.Int && t.Bits == 16:
		return wireType{"smallint", pgtype.Int2OID}
	case t.Kind == schema.Int && t.Bits == 32:
		return wireType{"integer", pgtype.Int4OID}
	case t.Kind == schema.Float && t.Bits == 32:
		return wireType{"real", pgtype.Float4OID}
	case t.Padded:
		return wireType{"bpchar", pgtype.BPCharOID}
	}
	return wireTypes[t.Kind]
}

var wireTypes = map[schema.Kind]wireType{
	schema.Bool:      {"boolean", pgtype.BoolOID},
	schema.Int:       {"bigint", pgtype.Int8OID},
	schema.Decimal:   {"numeric", pgtype.NumericOID},
	schema.Float:     {"double precision", pgtype.Float8OID},
	schema.Text:      {"text", pgtype.TextOID},
	schema.JSON:      {"text", pgtype.TextOID},
	schema.Bytes:     {"bytea", pgtype.ByteaOID},
	schema.Date:      {"date", pgtype.DateOID},
	schema.Time:      {"time", pgtype.TimeOID},
	schema.Timestamp: {"timestamp", pgtype.TimestampOID},
	schema.Instant:   {"timestamptz", pgtype.TimestamptzOID},
	schema.Interval:  {"interval", pgtype.IntervalOID},
	schema.UUID:      {"uuid", pgtype.UUIDOID},
}

// An encoder appends value i, which is not NULL, in the binary form of its wire type.
type encoder func(out []byte, v *schema.Vector, i int) []byte

func appendInt32(out []byte, n int32) []byte { return binary.BigEndian.AppendUint32(out, uint32(n)) }
func appendInt64(out []byte, n int64) []byte { return binary.BigEndian.AppendUint64(out, uint64(n)) }

// appendField appends a value behind its length.
func appendField(out []byte, v *schema.Vector, i int, encode encoder) []byte {
	out = appendInt32(out, -1)
	if v.Null(i) {
		return out
	}
	start := len(out)
	out = encode(out, v, i)
	binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	return out
}

// textOf returns a value's text, without a copy where the vector has it so.
func textOf(v *schema.Vector, i int) []byte {
	if kind := v.Type().Kind; kind == schema.Text || kind == schema.JSON || kind == schema.Decimal {
		return v.Bytes(i)
	}
	return v.Format(nil, i)
}

// encoderFor takes values of source into a column of target, which the plan has found to accept them.
func encoderFor(source, target schema.Type) encoder {
	switch target.Kind {
	case schema.Bool:
		return func(out []byte, v *schema.Vector, i int) []byte { return append(out, byte(v.Int(i))) }
	case schema.Int:
		return intEncoder(source.Kind == schema.Decimal, target.Bits/8)
	case schema.Decimal:
		return func(out []byte, v *schema.Vector, i int) []byte { return appendNumeric(out, textOf(v, i)) }
	case schema.Float:
		if target.Bits == 32 {
			return func(out []byte, v *schema.Vector, i int) []byte {
				return binary.BigEndian.AppendUint32(out, math.Float32bits(float32(v.Float(i))))
			}
		}
		return func(out []byte, v *schema.Vector, i int) []byte {
			return binary.BigEndian.AppendUint64(out, math.Float64bits(v.Float(i)))
		}
	case schema.Bytes, schema.UUID:
		return func(out []byte, v *schema.Vector, i int) []byte { return append(out, v.Bytes(i)...) }
	case schema.Date:
		return appendDate
	case schema.Time:
		return func(out []byte, v *schema.Vector, i int) []byte { return appendMicros(out, v, i, 0) }
	case schema.Timestamp, schema.Instant:
		return func(out []byte, v *schema.Vector, i int) []byte { return appendMicros(out, v, i, epochSeconds) }
	case schema.Interval:
		return func(out []byte, v *schema.Vector, i int) []byte {
			months, days := v.Calendar(i)
			return appendInt32(appendInt32(appendMicros(out, v, i, 0), days), months)
		}
	case schema.Array:
		return arrayEncoder(source.Elem(), target.Elem())
	default:
		return func(out []byte, v *schema.Vector, i int) []byte { return append(out, textOf(v, i)...) }
	}
}

func intEncoder(fromDecimal bool, size int) encoder {
	return func(out []byte, v *schema.Vector, i int) []byte {
		var n int64
		if fromDecimal {
			n, _ = strconv.ParseInt(string(v.Bytes(i)), 10, 64) // the target's type holds the source's
		} else {
			n = v.Int(i)
		}
		var wide [8]byte
		binary.BigEndian.PutUint64(wide[:], uint64(n))
		return append(out, wide[8-size:]...)
	}
}

func appendDate(out []byte, v *schema.Vector, i int) []byte {
	switch days := v.Int(i); days {
	case schema.Infinity:
		return appendInt32(out, math.MaxInt32)
	case schema.NegativeInfinity:
		return appendInt32(out, math.MinInt32)
	default:
		return appendInt32(out, int32(days-epochDays))
	}
}

// appendMicros cuts off what is finer than a microsecond; PostgreSQL itself would round it.
func appendMicros(out []byte, v *schema.Vector, i int, epoch int64) []byte {
	seconds, nanos := v.Clock(i)
	if seconds == schema.Infinity || seconds == schema.NegativeInfinity {
		return appendInt64(out, seconds)
	}
	return appendInt64(out, (seconds-epoch)*1e6+int64(nanos/1e3))
}

func appendArrayHeader(out []byte, element uint32, length int32) []byte {
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for _, n := range [...]int32{dimensions, mayHaveNulls, int32(element), length, lowerBound} {
		out = appendInt32(out, n)
	}
	return out
}

func arrayEncoder(source, target schema.Type) encoder {
	encode, oid := encoderFor(source, target), wireTypeOf(target).oid
	return func(out []byte, v *schema.Vector, i int) []byte {
		elements, from, to := v.Elements(i)
		out = appendArrayHeader(out, oid, int32(to-from))
		for j := from; j < to; j++ {
			out = appendField(out, elements, j, encode)
		}
		return out
	}
}

func fitsNumeric(text []byte) bool {
	const maxWholeDigits, maxScale = 131072, 16383
	if len(text) <= maxScale {
		return true
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	return len(whole) <= maxWholeDigits && len(fraction) <= maxScale
}

// appendNumeric writes a decimal as digits of base 10,000, after their count, the
// weight of the first, the sign and the scale.
func appendNumeric(out, text []byte) []byte {
	header := func(digits, weight, sign, scale int) []byte {
		for _, n := range [...]int{digits, weight, sign, scale} {
			out = binary.BigEndian.AppendUint16(out, uint16(n))
		}
		return out
	}
	switch string(text) {
	case "NaN":
		return header(0, 0, 0xC000, 0)
	case "Infinity":
		return header(0, 0, 0xD000, 0)
	case "-Infinity":
		return header(0, 0, 0xF000, 0)
	}
	sign := 0
	if text[0] == '-' {
		sign, text = 0x4000, text[1:]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	wholeGroups, fractionGroups := (len(whole)+3)/4, (len(fraction)+3)/4
	out = header(wholeGroups+fractionGroups, wholeGroups-1, sign, len(fraction))
	group := func(digits []byte, from int) {
		var n uint16
		for at := from; at < from+4; at++ {
			n *= 10
			if at >= 0 && at < len(digits) {
				n += uint16(digits[at] - '0')
			}
		}
		out = binary.BigEndian.AppendUint16(out, n)
	}
	for from := len(whole) - 4*wholeGroups; from < len(whole); from += 4 {
		group(whole, from)
	}
	for from := 0; from < len(fraction); from += 4 {
		group(fraction, from)
	}
	return out
}
