package readback

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/driftgate/driftgate/schema"
)

// member is an element of a JSON array, which has no name, or a member of an object.
type member struct{ name, value []byte }

// split returns the members of text, if that is a JSON array or object which opens with the given bracket.
func split(text []byte, opening byte) (members []member, ok bool) {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	if first, err := in.ReadToken(); err != nil || byte(first.Kind()) != opening {
		return nil, false
	}
	for kind := in.PeekKind(); kind != ']' && kind != '}'; kind = in.PeekKind() {
		var m member
		if opening == '{' {
			name, err := in.ReadToken()
			if err != nil {
				return nil, false
			}
			m.name = []byte(name.String())
		}
		value, err := in.ReadValue()
		if err != nil {
			return nil, false
		}
		m.value = bytes.Clone(value)
		members = append(members, m)
	}
	_, err := in.ReadToken()
	return members, err == nil && len(bytes.TrimSpace(text[in.InputOffset():])) == 0
}

// join appends an array, or an object whose members it sorts by name.
func join(out []byte, opening byte, members []member) []byte {
	closing := byte(']')
	if opening == '{' {
		closing = '}'
		slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	}
	out = append(out, opening)
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		if opening == '{' {
			out = append(Quote(out, m.name), ':')
		}
		out = append(out, m.value...)
	}
	return append(out, closing)
}

// appendDocument spells JSON without regard to white space, escapes, the order of members and the spelling of numbers.
func appendDocument(out, text []byte) []byte {
	switch kind := jsontext.Value(text).Kind(); kind {
	case '{', '[':
		members, ok := split(text, byte(kind))
		if !ok {
			break
		}
		for i, m := range members {
			members[i].value = appendDocument(nil, m.value)
		}
		return join(out, byte(kind), members)
	case '"':
		if unquoted, err := jsontext.AppendUnquote(nil, bytes.TrimSpace(text)); err == nil {
			return Quote(out, unquoted)
		}
	case '0':
		return appendNumber(out, bytes.TrimSpace(text))
	}
	return append(out, bytes.TrimSpace(text)...)
}

// appendNested leaves out a struct's NULL fields, since a struct that has gained a field has it as NULL.
func (f *Form) appendNested(out, text []byte) (spelled []byte, null bool) {
	opening := byte('{')
	if f.typ.Kind == schema.Array {
		opening = '['
	}
	members, ok := split(asUnicode(text), opening)
	if !ok {
		return append(out, text...), false
	}
	for i, m := range members {
		at := len(f.fields) - 1
		if f.typ.Kind == schema.Struct {
			at = slices.IndexFunc(f.typ.Fields, func(field schema.Field) bool { return field.Name == string(m.name) })
		}
		if f.typ.Kind == schema.Map {
			members[i].name, _ = f.fields[0].Append(nil, m.name)
		}
		if at < 0 {
			members[i].value = appendDocument(nil, m.value)
		} else {
			members[i].value = f.fields[at].spellMember(m.value)
		}
	}
	if f.typ.Kind == schema.Struct {
		members = slices.DeleteFunc(members, func(m member) bool { return string(m.value) == "null" })
	}
	if len(members) == 0 && f.emptyIsNull {
		return out, true
	}
	return join(out, opening, members), false
}

// spellMember is Append for a value inside a nested one. Both the value and the result are JSON.
func (f *Form) spellMember(value []byte) []byte {
	if string(value) == "null" {
		return value
	}
	if !f.document && value[0] == '"' {
		value, _ = jsontext.AppendUnquote(nil, value) // split has found it valid.
	}
	spelled, null := f.Append(nil, value)
	switch {
	case null:
		return []byte("null")
	case f.document:
		return spelled
	}
	return Quote(nil, spelled)
}
