package decode

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/driftgate/driftgate/registry/wire"
)

// rowLetter is the record as it came, unless some columns are excluded. Then it is plain JSON of the
// others, with no key and no headers, since those may repeat any value.
func (s *Shape) rowLetter(e *Event, bad BadRow) Letter {
	letter := Letter{Record: e.Record, BadRow: bad}
	if e.Op == Tombstone {
		letter.Source = e.Source
	}
	if s.Excluded != nil {
		letter.Key, letter.Value, letter.Headers, letter.Partial = nil, s.redacted(e), nil, true
	}
	return letter
}

// members is a JSON object under construction.
type members struct {
	text []byte
	has  map[string]bool
}

func (o *members) add(name string, value []byte) {
	o.text, _ = jsontext.AppendQuote(append(o.text, ','), name) // what is not Unicode is replaced
	o.text, o.has[name] = append(append(o.text, ':'), value...), true
}

// redacted returns nil if the record cannot be read far enough to leave out what is excluded.
func (s *Shape) redacted(e *Event) []byte {
	b, out, deleting := &Builder{shape: s}, members{has: map[string]bool{}}, e.Deletes > 0
	addAll := func(m *wire.Message, row wire.Slot, bindings []binding) {
		for _, bound := range bindings {
			if at, ok := walk(m, row, bound.path); ok && !out.has[s.Columns[bound.slot].Name] {
				out.add(s.Columns[bound.slot].Name, m.Salvage(bound.field, at))
			}
		}
	}
	switch p, row := s.schema.value, e.plainRow(deleting); {
	case p == nil && row != nil:
		in := wire.Scan(row)
		s.eachKey(&in, &places{}, nil, func(p *place, cell []byte) {
			if p.flags || !p.known || !s.hides(p.slot) {
				out.add(p.name, cell)
			}
		})
		if in.End() != nil {
			return nil
		}
	case p == nil || p == noValue:
	case p.Parse(e.rows, &b.value) != nil:
		return nil
	default:
		addAll(&b.value, b.rowOf(deleting), s.values)
		flag, ok := b.value.Field(wire.Top, s.flag)
		deleting = deleting || (ok && s.flag >= 0 && p.envelope == nil && b.value.True(flag))
	}
	if p := s.schema.key; p != nil && p.Parse(e.key, &b.key) == nil {
		addAll(&b.key, wire.Top, s.keys)
	}
	if deleting {
		out.add(deletedFlag, []byte(`"true"`))
	}
	return slices.Concat([]byte("{"), bytes.TrimPrefix(out.text, []byte(",")), []byte("}"))
}

// hides reports whether any of a slot's value is excluded.
func (s *Shape) hides(slot int) bool {
	n := s.nestAt(slot)
	return slot == excluded || (n != nil && n.hides)
}
