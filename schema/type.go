// Package schema describes columns without regard to any database, reads the
// type names of each source system, and holds checked values in column batches.
//
// It is a part of the driftgate binary. Package events is the one that is meant for other programs.
package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the sort of value that a Type describes.
type Kind uint8

// The kinds. Int and Decimal form one family; every other kind is its own.
const (
	Unknown Kind = iota
	Bool
	Int
	Decimal
	Float
	Text
	Bytes
	Date
	Time
	Timestamp // a wall clock reading, with no zone
	Instant
	Interval
	UUID
	JSON
	Array
	Struct
	Map
)

var kindNames = []string{
	"unknown", "boolean", "int", "decimal", "float", "text", "bytes", "date", "time",
	"timestamp", "instant", "interval", "uuid", "json", "array", "struct", "map",
}

func (k Kind) String() string { return kindNames[k] }

// MarshalText stores a kind by name, so that stored state outlives the order above.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames, string(text))
	if i < 0 {
		return fmt.Errorf("no kind of type is named %q", text)
	}
	*k = Kind(i)
	return nil
}

// Type is a set of values. The zero Type is unknown.
type Type struct {
	Kind     Kind `json:"kind"`
	Bits     int  `json:"bits,omitempty"` // Int, Float
	Unsigned bool `json:"unsigned,omitempty"`
	// Precision counts a Decimal's digits (0 is unbounded), or the digits of a second's fraction.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Length bounds Text in characters and Bytes in bytes; 0 is unbounded.
	Length   int  `json:"length,omitempty"`
	Padded   bool `json:"padded,omitempty"`    // Text whose trailing spaces mean nothing
	CodePage bool `json:"code_page,omitempty"` // Text that is not Unicode
	// Zone is where an Instant written without an offset was read. If empty, an offset is required.
	Zone string `json:"zone,omitempty"`
	// Fields are a Struct's fields, an Array's element, or a Map's key and value.
	Fields []Field `json:"fields,omitempty"`
}

// Field is a part of a nested type. It may always be NULL.
type Field struct {
	Name string `json:"name,omitempty"`
	Type Type   `json:"type"`
}

// ArrayOf returns the type of arrays of elem.
func ArrayOf(elem Type) Type { return Type{Kind: Array, Fields: []Field{{Type: elem}}} }

// Elem returns an Array's element type or a Map's value type.
func (t Type) Elem() Type { return t.Fields[len(t.Fields)-1].Type }

// Nested reports whether t is an array, a struct or a map.
func (t Type) Nested() bool { return t.Kind >= Array }

// HasSeconds reports whether t's Precision is that of a second's fraction.
func (t Type) HasSeconds() bool { return t.Kind >= Time && t.Kind <= Interval }

// Cells counts the cells that one value of t takes in a Vector, elements aside.
func (t Type) Cells() int {
	n := 1
	if t.Kind == Struct {
		for _, f := range t.Fields {
			n += f.Type.Cells()
		}
	}
	return n
}

func (t Type) String() string {
	name := t.Kind.String()
	switch {
	case t.Unsigned:
		return fmt.Sprintf("uint%d", t.Bits)
	case t.Bits > 0:
		return fmt.Sprintf("%s%d", name, t.Bits)
	case t.Kind == Decimal && t.Precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.HasSeconds():
		return fmt.Sprintf("%s(%d)", name, t.Precision)
	case t.Padded:
		return fmt.Sprintf("char(%d)", t.Length)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", name, t.Length)
	case t.Nested():
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = strings.TrimSpace(f.Name + " " + f.Type.String())
		}
		return name + "<" + strings.Join(parts, ", ") + ">"
	}
	return name
}
