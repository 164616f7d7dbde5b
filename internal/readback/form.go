package readback

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// Form gives each value of one column a single spelling. It is for one goroutine.
type Form struct {
	// typ is the type that the values are compared as. That is the source's where the column only keeps its text.
	typ schema.Type
	// document says that the values are JSON as they stand, and so are not quoted inside a nested value.
	document bool
	// emptyIsNull says that the target cannot tell a nested value that is NULL from one with nothing in it.
	emptyIsNull bool
	fields      []*Form // for each of typ.Fields
	scratch     *schema.Vector
}

// NewForm returns the form of a table's column, into which values of the source types have loaded.
func NewForm(dialect evolution.Dialect, stored schema.Column, sources []schema.Type) *Form {
	asSent := schema.Column{Name: stored.Name, Type: stored.Type, Nullable: true}
	return formOf(stored.Type, sources, stored.Type.Nested() && dialect.Store(asSent).Loss != "")
}

func formOf(stored schema.Type, sources []schema.Type, losesNulls bool) *Form {
	f := &Form{typ: comparedAs(stored, sources), document: IsDocument(stored), emptyIsNull: losesNulls && stored.Nested()}
	for n, field := range f.typ.Fields {
		var inner []schema.Type
		for _, source := range sources {
			for at, sent := range source.Fields {
				if source.Kind == f.typ.Kind && sent.Name == field.Name && (source.Kind == schema.Struct || at == n) {
					inner = append(inner, sent.Type)
				}
			}
		}
		f.fields = append(f.fields, formOf(field.Type, inner, f.emptyIsNull))
	}
	return f
}

// comparedAs returns the type whose rules of equality apply. A number, a document or a nested value that is kept as
// text may be spelled in several ways, depending on its batch, and on how its column was widened.
func comparedAs(stored schema.Type, sources []schema.Type) schema.Type {
	if len(sources) == 0 || (stored.Kind != schema.Text && stored.Kind != schema.JSON) {
		return stored
	}
	widest := sources[0]
	for _, t := range sources {
		if !widest.Holds(t) {
			widest = t
		}
	}
	some := func(match func(schema.Type) bool) bool { return slices.ContainsFunc(sources, match) }
	switch {
	case widest.Nested() && !some(func(t schema.Type) bool { return t.Kind != widest.Kind }):
		return widest
	case some(IsDocument), stored.Kind == schema.JSON:
		return schema.Type{Kind: schema.JSON}
	case !some(func(t schema.Type) bool { return t.Kind != schema.Int && t.Kind != schema.Decimal }):
		return schema.Type{Kind: schema.Decimal}
	}
	stored.Padded = stored.Padded || some(func(t schema.Type) bool { return t.Padded })
	return stored
}

// Append appends the single spelling of a value that is not NULL. It appends nothing, and reports null, for a value
// that the target stores as it does NULL. Text that is no value of the type is appended as it is.
func (f *Form) Append(out, text []byte) (spelled []byte, null bool) {
	switch f.typ.Kind {
	case schema.Text:
		if f.typ.Padded {
			text = bytes.TrimRight(text, " ")
		}
		return append(out, text...), false
	case schema.Int, schema.Decimal:
		return appendNumber(out, text), false
	case schema.Float:
		number, err := strconv.ParseFloat(string(text), f.typ.Bits)
		if err != nil {
			return append(out, text...), false
		}
		return strconv.AppendFloat(out, number, 'g', -1, f.typ.Bits), false
	case schema.JSON:
		return appendDocument(out, text), false
	case schema.Array, schema.Struct, schema.Map:
		return f.appendNested(out, text)
	default:
		return f.appendParsed(out, text), false
	}
}

// appendNumber leaves out exponents, and the zeros that mean nothing.
func appendNumber(out, text []byte) []byte {
	const maxExponent = 20_000 // A greater one would take too much memory to write out.
	digits := bytes.TrimPrefix(text, []byte("-"))
	if len(digits) > 0 && digits[0] >= '1' && digits[0] <= '9' && !bytes.ContainsAny(digits, "eE") {
		if bytes.IndexByte(text, '.') >= 0 {
			text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
		}
		return append(out, text...)
	}
	number, err := decimal.NewFromString(string(text))
	if err != nil || number.Exponent() > maxExponent || number.Exponent() < -maxExponent {
		return append(out, text...)
	}
	return append(out, number.String()...)
}

// appendParsed cuts a time to the digits that the column keeps, as loading does.
func (f *Form) appendParsed(out, text []byte) []byte {
	const allDigits = 9
	if f.scratch == nil {
		lenient := schema.Type{Kind: f.typ.Kind}
		if f.typ.HasSeconds() {
			lenient.Precision = allDigits
		}
		if lenient.Kind == schema.Instant {
			lenient.Zone = "UTC" // A target that has no local times keeps one as an instant in UTC.
		}
		f.scratch = schema.NewVector(lenient)
	}
	v := f.scratch
	v.Truncate(0)
	err := v.AppendText(text)
	if err == nil && f.typ.HasSeconds() {
		seconds, nanos := v.Clock(0)
		nanos -= nanos % int32(math.Pow10(allDigits-f.typ.Precision))
		if f.typ.Kind == schema.Interval {
			months, days := v.Calendar(0)
			err = v.AppendInterval(int64(months), int64(days), seconds, nanos)
		} else {
			err = v.AppendClock(seconds, nanos)
		}
	}
	if err != nil {
		return append(out, text...)
	}
	return v.Format(out, v.Len()-1)
}

// Compare orders two values that Append has spelled, as a version column orders them.
func (f *Form) Compare(a, b []byte) int {
	switch f.typ.Kind {
	case schema.Int, schema.Decimal, schema.Float:
		return schema.CompareDecimals(a, b)
	default:
		return bytes.Compare(a, b) // The spelling of times sorts as they do.
	}
}
