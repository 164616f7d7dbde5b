package sinktest

import (
	"maps"
	"strconv"
	"testing"

	"github.com/driftgate/driftgate/internal/readback"
	"github.com/driftgate/driftgate/schema"
)

// readBack returns a column's values as `driftgate verify` compares them, by the column id, or nil if the sink cannot
// read rows back. NULL is "NULL", and any other value is quoted.
func (x *Table) readBack(name string, form *readback.Form) map[int]string {
	x.t.Helper()
	scanner, ok := x.Sink.(readback.Scanner)
	if !ok {
		return nil
	}
	table, found := x.inspect(), map[int]string{}
	id, _ := table.Column("id")
	column, _ := table.Column(name)
	must(x.t, scanner.ScanRows(x.t.Context(), table.Name, []schema.Column{id, column}, func(cells [][]byte) error {
		n, err := strconv.Atoi(string(cells[0]))
		if _, twice := found[n]; twice {
			x.t.Errorf("the row with id %d was read twice", n)
		}
		found[n] = inForm(form, cells[1])
		return err
	}))
	return found
}

func inForm(form *readback.Form, cell []byte) string {
	if cell != nil {
		if spelled, null := form.Append(nil, cell); !null {
			return strconv.Quote(string(spelled))
		}
	}
	return "NULL"
}

// expectReadBack checks that each of the values, which are of type sent, reads back from column v as equal to itself,
// and to no other value that the target keeps apart from it. stored has them as Target.Read gives them.
func expectReadBack(x *Table, sent schema.Type, values, stored []string) {
	x.t.Helper()
	column, _ := x.inspect().Column("v")
	form := readback.NewForm(x.Sink.Dialect(), column, []schema.Type{sent})
	found := x.readBack("v", form)
	if found == nil {
		return
	}
	if len(found) != len(values) {
		x.t.Fatalf("%d rows were read back, want %d", len(found), len(values))
	}
	seen := map[string]string{}
	for id, i := 0, 0; i < len(values); id++ {
		got, loaded := found[id]
		if !loaded {
			continue
		}
		v := schema.NewVector(sent)
		must(x.t, v.AppendJSON([]byte(values[i])))
		var cell []byte
		if !v.Null(0) {
			cell = readback.Spell([]byte{}, v, 0, &column.Type)
		}
		if want := inForm(form, cell); got != want {
			x.t.Errorf("%s %.60s reads back from %s as %.80s, want %.80s", sent, values[i], column.TypeName, got, want)
		}
		if other, met := seen[got]; met && other != stored[i] {
			x.t.Errorf("%.60s and %.60s both read back from %s as %.80s", other, stored[i], column.TypeName, got)
		}
		seen[got], i = stored[i], i+1
	}
}

// testReadBack checks that a scan shows each row once, as the latest load has left it.
func testReadBack(t *testing.T, target Target) {
	x := NewTable(t, target, "read_back", "id").Evolve("id int!; note text")
	x.Add(`[1, "first"]`, `[2, "gone"]`, `[3, ""]`, `[4, null]`).Add(`[1, "second"]`, `-[2, null]`)
	column, _ := x.inspect().Column("note")
	got := x.readBack("note", readback.NewForm(x.Sink.Dialect(), column, nil))
	if got == nil {
		t.Skip("the sink cannot read rows back, so `driftgate verify` refuses it")
	}
	if want := map[int]string{1: `"second"`, 3: `""`, 4: "NULL"}; !maps.Equal(got, want) {
		t.Errorf("the rows read back as %v, want %v", got, want)
	}
}
