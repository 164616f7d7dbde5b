package simulation

import (
	"encoding/json"
	"slices"

	"pgregory.net/rapid"
)

// changeScenarios have a change stream that is busy enough for a key's changes to overtake one another.
func changeScenarios() *rapid.Generator[scenario] {
	return rapid.Custom(func(t *rapid.T) scenario {
		s := scenarios(changes).Draw(t, "sparse")
		s.Partitions, s.Tables = pick(t, "partitions of changes", 3, 2), s.Tables[:1]
		for range 3 {
			s.Steps = append(s.Steps, drawStep(t))
		}
		return s
	})
}

// stream sends a step as a connector would. Its keys move to other partitions, as they do when partitions are added.
// Only safe changes are made to the schema, since what the others leave in a row depends on the order of loading.
func (w *script) stream(t *source, s step) {
	if slices.Contains([]string{addNullable, addDefaulted, widen, relax}, s.Change) {
		t.change(s.Change, s.Pick)
	}
	t.moves += s.Pick
	if s.Kind == sendRun && s.Run.Refresh {
		w.add(w.event(t, 0, nil), s).truncates = true
	}
	for _, spec := range s.Rows {
		r := w.event(t, spec.Key+t.moves, nil)
		r.rows = []row{w.row(r, spec)}
		w.add(r, s)
		s.Pause = 0
	}
}

// envelope encodes a record of a change stream as Debezium does.
func (r *record) envelope() []byte {
	field := func(name, kind string, fields []any) map[string]any {
		return map[string]any{"field": name, "type": kind, "optional": true, "fields": fields}
	}
	fields := []any{
		field("before", "struct", connectFields(r.columns)), field("after", "struct", connectFields(r.columns)),
		field("source", "struct", []any{field("table", "string", nil), field("ts_ms", "int64", nil)}), field("op", "string", nil),
	}
	var before, after json.RawMessage
	op := "t"
	switch {
	case r.truncates:
	case r.rows[0].delete:
		op, before = "d", object(r.columns, r.rows[0])
	default:
		op, after = "u", object(r.columns, r.rows[0])
	}
	return marshal(map[string]any{
		"schema": map[string]any{"type": "struct", "name": r.topic + ".Envelope", "fields": fields},
		"payload": map[string]any{
			"before": before, "after": after, "op": op, "source": map[string]any{"table": r.table.name, "ts_ms": r.madeAt},
		},
	})
}
