package sqlite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

// madeByHand creates a table, and adopts it for a source with the columns of spec.
func madeByHand(t *testing.T, definition, spec string, key ...string) *sinktest.Table {
	target := newTarget(t)
	must(t, target.Exec(schema.Name{Table: "suite_t"}, "CREATE TABLE {t} "+definition))
	return sinktest.NewTable(t, target, "t", key...).Evolve(spec)
}

func TestATableWithoutRowidTakesDeletes(t *testing.T) {
	x := madeByHand(t, "(id INT, part INT, PRIMARY KEY (id, part)) WITHOUT ROWID, STRICT", "id int!; part int!", "id", "part")
	x.Add(`[1, 1]`, `[1, 2]`, `[2, 1]`).Add(`-[1, 2]`).Expect("part", "1 1")
}

func TestADeleteWithoutAKeyComparesValuesAndNotTheirSpelling(t *testing.T) {
	x := madeByHand(t, "(id INT, amount DECIMAL_TEXT, name TEXT COLLATE NOCASE)", "id int; amount numeric; name text")
	x.Add(`[1, 1.50, "a"]`, `[2, 1.50, "a"]`)
	must(t, x.Load(sinks.Load{Match: []string{"id", "amount", "name"}}, nil, x.Part(`-[1, 1.5, "a"]`, `-[2, 1.5, "A"]`)))
	x.Expect("id", "2")
}

func TestATableWithTheMostColumnsTakesDeletesWithoutAKey(t *testing.T) {
	spec, names := "id int", []string{"id"}
	for i := 2; i <= maxColumns; i++ {
		spec, names = spec+fmt.Sprintf("; c%d int", i), append(names, fmt.Sprint("c", i))
	}
	row := func(id int) string { return fmt.Sprintf("[%d%s]", id, strings.Repeat(",7", maxColumns-1)) }
	x := sinktest.NewTable(t, newTarget(t), "widest").Evolve(spec).Add(row(1), row(2), row(2), row(3))
	must(t, x.Load(sinks.Load{Match: names}, nil, x.Part(row(4), "-"+row(1), "-"+row(2))))
	x.Expect("id", "2 3 4")
}
