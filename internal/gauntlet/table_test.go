package gauntlet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// kind is a column's type in each source, and a maker of SQL literals for it.
type kind struct {
	postgres, mysql string
	value           func(*rand.Rand) string
}

func numberBelow(limit int) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return fmt.Sprint(r.IntN(limit)) }
}

// digits makes text that is valid JSON, even when it is cut short.
func digits(count int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		text := []byte{'\'', '1'}
		for len(text) <= count {
			text = append(text, byte('0'+r.IntN(10)))
		}
		return string(text) + "'"
	}
}

func formatted(format string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return fmt.Sprintf(format, r.IntN(60)) }
}

func oneOf(values ...string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return values[r.IntN(len(values))] }
}

var (
	smallint  = &kind{"smallint", "smallint", numberBelow(1000)}
	integer   = &kind{"integer", "integer", numberBelow(1000)}
	zeroOrOne = &kind{"integer", "integer", numberBelow(2)}
	bigint    = &kind{"bigint", "bigint", numberBelow(1 << 50)}
	numeric   = &kind{"numeric", "decimal(20,4)", formatted("%d.125")}
	price     = &kind{"numeric(5,2)", "decimal(5,2)", formatted("%d.95")}
	boolean   = &kind{"boolean", "bit(1)", oneOf("true", "false")}
	varchar10 = &kind{"varchar(10)", "varchar(10)", digits(8)}
	varchar50 = &kind{"varchar(50)", "varchar(50)", digits(12)}
	text      = &kind{"text", "text", digits(14)}
	word      = &kind{"varchar(40)", "varchar(40)", oneOf("'gold'", "'Zürich'", "'it''s'", "''")}
	document  = &kind{"jsonb", "json", formatted(`'{"k":[%d,null],"a":"é"}'`)}
	localTime = &kind{"timestamp", "datetime(6)", formatted("'2026-03-01 10:%02d:00.25'")}
	instant   = &kind{"timestamptz", "timestamp(6)", formatted("'2026-07-01 23:%02d:00.5'")}
	mood      = &kind{"{enum}", "enum({labels})", oneOf("'calm'", "'glad'")}
	// large values are stored out of line, so that PostgreSQL leaves them out of an update that does not change them.
	large = &kind{"text", "text", digits(6000)}
)

type column struct {
	name     string
	kind     *kind
	required bool
}

// Rows up to lastCold are never written again, so only a migration changes them. The writes go to those up to lastHot.
const (
	lastCold = 10
	lastHot  = 50
)

// table is a source table, and what is needed to write to it as it changes.
type table struct {
	t         *testing.T
	source    *source
	firstName string

	mu      sync.Mutex // is held through each write and each migration, and guards the rest
	random  *rand.Rand
	name    string
	columns []column // all but those of the key, with the one that a migration prefers at the end
	idKind  *kind
	key     string // the columns of the primary key, or "" if there is none
	// partitioned tables have a partition for each shop.
	partitioned bool
	labels      []string // of the enum
	exists      map[int]bool
	idle        bool // the steady writes leave it out
	writes      int

	names                  int // how many have been made up
	dropped                column
	formerName, latestName string // of the column that was renamed last
}

func newTable(t *testing.T, s *source, name string, seed uint64) *table {
	return &table{
		t: t, source: s, firstName: name, name: name, random: rand.New(rand.NewPCG(seed, 0)), idKind: integer, key: "id",
		labels: []string{"'calm'", "'glad'", "'sad'"},
		columns: []column{
			{name: "mood", kind: mood}, {name: "seen", kind: localTime}, {name: "active", kind: zeroOrOne},
			{name: "stars", kind: smallint}, {name: "title", kind: varchar50}, {name: "body", kind: text},
			{name: "amount", kind: integer},
		},
	}
}

func (t *table) connector() string {
	connector, _, _ := strings.Cut(t.name, "_")
	return connector
}

func (t *table) topic() string {
	return t.source.prefix(t.connector()) + "." + t.source.schema + "." + t.name
}

// exec runs SQL in which {table}, {enum} and {labels} stand for the table's own. It may be called from any goroutine.
func (t *table) exec(format string, args ...any) {
	names := strings.NewReplacer("{table}", t.name, "{enum}", t.firstName+"_mood", "{labels}", strings.Join(t.labels, ","))
	statement := names.Replace(fmt.Sprintf(format, args...))
	if _, err := t.source.db.Exec(statement); err != nil { //nolint:noctx // A write must not be cut off half way.
		t.t.Errorf("the source refused %.300s: %v", statement, err)
	}
}

func (t *table) typeName(k *kind) string { return t.source.either(k.postgres, k.mysql) }

func (t *table) definition(c column) string {
	if c.required {
		return c.name + " " + t.typeName(c.kind) + " NOT NULL"
	}
	return c.name + " " + t.typeName(c.kind)
}

// create makes the table, with rows up to an id.
func (t *table) create(lastID int) {
	parts := []string{t.definition(column{"id", t.idKind, true}), "shop integer NOT NULL", "edits integer NOT NULL"}
	for _, c := range t.columns {
		parts = append(parts, t.definition(c))
	}
	if t.key != "" {
		parts = append(parts, "PRIMARY KEY ("+t.key+")")
	}
	if !t.source.isMySQL {
		t.exec("DROP TYPE IF EXISTS {enum}; CREATE TYPE {enum} AS ENUM ({labels})")
	}
	var partitions string
	if t.partitioned {
		partitions = t.source.either(
			"PARTITION BY LIST (shop); CREATE TABLE {table}_1 PARTITION OF {table} FOR VALUES IN (1)",
			"PARTITION BY LIST (shop) (PARTITION p1 VALUES IN (1))")
	}
	t.exec("CREATE TABLE {table} (%s) %s", strings.Join(parts, ", "), partitions)
	if t.key == "" && !t.source.isMySQL {
		t.exec("ALTER TABLE {table} REPLICA IDENTITY FULL")
	}
	t.fill(lastID)
}

// fill gives an empty table rows up to an id.
func (t *table) fill(lastID int) {
	t.exists = map[int]bool{}
	for id := 1; id <= lastID; id++ {
		t.insert(id, 1)
	}
}

func (t *table) value(c column) string {
	if !c.required && t.random.IntN(5) == 0 {
		return "NULL"
	}
	return c.kind.value(t.random)
}

func (t *table) insert(id, shop int) {
	names, values := "id, shop, edits", fmt.Sprintf("%d, %d, 0", id, shop)
	for _, c := range t.columns {
		names, values = names+", "+c.name, values+", "+t.value(c)
	}
	t.exec("INSERT INTO {table} (%s) VALUES (%s)", names, values)
	t.exists[id] = true
}

// write inserts, updates or deletes one row, or gives it another id.
func (t *table) write() {
	hotID := func() int { return lastCold + 1 + t.random.IntN(lastHot-lastCold) }
	id, other, choice := hotID(), hotID(), t.random.IntN(10)
	hasLarge := slices.ContainsFunc(t.columns, func(c column) bool { return c.kind == large })
	t.writes++
	switch {
	case !t.exists[id]:
		t.insert(id, 1)
	case choice < 2:
		t.exec("DELETE FROM {table} WHERE id = %d", id)
		t.exists[id] = false
	case choice == 2 && !t.exists[other] && !hasLarge: // The topic would not have the large value.
		t.exec("UPDATE {table} SET id = %d WHERE id = %d", other, id)
		t.exists[id], t.exists[other] = false, true
	default:
		assignments := "edits = edits + 1"
		for _, c := range t.columns {
			if c.kind != large && t.random.IntN(2) == 0 {
				assignments += ", " + c.name + " = " + t.value(c)
			}
		}
		t.exec("UPDATE {table} SET %s WHERE id = %d", assignments, id)
	}
}

func (t *table) writeMany(count int) {
	for range count {
		t.write()
	}
}

func (t *table) newName() string {
	t.names++
	return fmt.Sprint("extra", t.names)
}

// pick moves the last column that fits to the end, and returns it. It returns nil if none does.
func (t *table) pick(fits func(column) bool) *column {
	for i, c := range slices.Backward(t.columns) {
		if fits(c) {
			t.columns = append(slices.Delete(t.columns, i, i+1), c)
			return &t.columns[len(t.columns)-1]
		}
	}
	return nil
}

func (t *table) has(name string) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.name == name })
}
