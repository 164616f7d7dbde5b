// Package readback is how `driftgate verify` reads a table's rows, and tells whether a stored value is the one that
// was loaded. It is apart from package sinks, so that it adds nothing to what other programs can import.
//
// Both sides of a comparison travel as text. A [Scanner] gives the stored values, [Spell] gives the loaded ones, and a
// [Form] rewrites either so that equal values are equal text.
package readback

import (
	"context"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// Scanner is a sink that can read a table's rows, with no privilege but to read.
type Scanner interface {
	// ScanRows shows visit each row, in any order and without keeping them in memory. It shows the effect of every
	// Load that committed before the call. The columns must be of known types.
	//
	// A cell is nil for NULL. Any other is text that schema.Vector's AppendText reads, or JSON for a document or a
	// nested value, in which a scalar may be such text in quotes. A value that the column's type does not have is any
	// other text. The cells are valid until visit returns.
	ScanRows(ctx context.Context, table schema.Name, columns []schema.Column, visit func(cells [][]byte) error) error
}

// Respells reports whether the target rewrites a column's text in a way that no Form knows, as it does for a network
// address or XML. A dialect says so with a method of the same name.
func Respells(dialect evolution.Dialect, c schema.Column) bool {
	knowing, ok := dialect.(interface{ Respells(schema.Column) bool })
	return ok && knowing.Respells(c)
}

// Spell appends value i, which is not NULL, as a Scanner would give it from a column of the type stored.
func Spell(out []byte, v *schema.Vector, i int, stored *schema.Type) []byte {
	switch kind := v.Kind(); {
	case kind == schema.Float && stored.Kind == schema.Float:
		return strconv.AppendFloat(out, v.Float(i), 'g', -1, 64) // A wider column shows all of a 32-bit value's digits.
	case kind == schema.Bytes && stored.Kind == schema.Text:
		return append(out, v.Bytes(i)...)
	case kind == schema.Struct && stored.Kind == kind:
		return spellStruct(out, v, i, stored)
	case stored.Nested() && stored.Kind == kind:
		return spellList(out, v, i, stored)
	}
	return v.Format(out, i)
}

func spellStruct(out []byte, v *schema.Vector, i int, stored *schema.Type) []byte {
	out = append(out, '{')
	for n, f := range v.Type().Fields {
		if n > 0 {
			out = append(out, ',')
		}
		into := &f.Type
		if at := slices.IndexFunc(stored.Fields, func(s schema.Field) bool { return s.Name == f.Name }); at >= 0 {
			into = &stored.Fields[at].Type
		}
		out = spellMember(append(Quote(out, []byte(f.Name)), ':'), v.Field(n), i, into)
	}
	return append(out, '}')
}

func spellList(out []byte, v *schema.Vector, i int, stored *schema.Type) []byte {
	brackets, last := "[]", len(stored.Fields)-1
	if stored.Kind == schema.Map {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	_, from, to := v.Elements(i)
	for j := from; j < to; j++ {
		if j > from {
			out = append(out, ',')
		}
		if stored.Kind == schema.Map {
			out = append(spellMember(out, v.Field(0), j, &stored.Fields[0].Type), ':')
		}
		out = spellMember(out, v.Field(last), j, &stored.Fields[last].Type)
	}
	return append(out, brackets[1])
}

func spellMember(out []byte, v *schema.Vector, i int, stored *schema.Type) []byte {
	switch {
	case v.Null(i):
		return append(out, "null"...)
	case IsDocument(*stored):
		return Spell(out, v, i, stored)
	}
	return Quote(out, Spell(nil, v, i, stored))
}

// IsDocument reports whether a Scanner gives the values of a type as JSON.
func IsDocument(t schema.Type) bool { return t.Nested() || t.Kind == schema.JSON }

// Quote appends any bytes as a JSON string.
func Quote(out, text []byte) []byte {
	out, _ = jsontext.AppendQuote(out, asUnicode(text)) // It fails only for text that is not Unicode.
	return out
}

// asUnicode replaces each byte that is not UTF-8 with a private-use character of its own. ClickHouse keeps bytes as
// text, and JSON's usual replacement would make different values look alike.
func asUnicode(text []byte) []byte {
	const firstStandIn = 0x10fe00
	if utf8.Valid(text) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			r = firstStandIn + rune(text[0])
		}
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	return out
}
