package verify

import (
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/internal/readback"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// none is the index of a column that a table does not have.
const none = -1

// table is one that is being verified. Each step fills in a group of its fields.
type table struct {
	shardTruncates []shardTruncate

	name     schema.Name
	pipeline string // the first that loads it
	sink     sinks.Sink
	scanner  readback.Scanner // nil if the target cannot be read back

	// These are as the scan found them.
	snapshot
	scan    int
	lanes   []*lane
	columns []*column
	// created says that driftgate made the table, and inherited that it may have rows from before its topics' records.
	created, inherited bool
	// hasOtherWriters says that it has changes, of any age, which cannot be read.
	hasOtherWriters bool
	// refreshedIn is the lane of the latest full refresh, or nil.
	refreshedIn *lane

	// These say how its records load. All columns are indexes in columns.
	key, replaceBy     []int
	version, deletedAt int
	// remade are the columns that have a remadeAt.
	remade []int
	// matches says that the table has no key, and that a delete removes an equal row.
	matches bool

	// These are set by settle.
	compared []int
	// blank is a new row before its first change has set any value.
	blank row
	// startKnown says that the topics have every change since the table was last empty, and complete that they account
	// for each of its rows.
	startKnown, complete bool
	// lacksRecords says that it is incomplete because some of a partition's records cannot be read.
	lacksRecords bool

	tally
}

// column is one of a table's, and what the topics have shown of it.
type column struct {
	schema.Column
	// written says that some record has a value for it, and sources has the types of those values.
	written bool
	sources []schema.Type
	// defaults has each default that the source has declared.
	defaults []cell
	// These say that some change has no value for it, or an unknown one, or that a delete does not go by it.
	everAbsent, everUnknown, unmatched bool
	// remadeAt is when it was added again, in milliseconds, after a person had dropped or renamed it. Otherwise it is 0.
	remadeAt int64
	// obstacle is why it cannot be compared, or "".
	obstacle string
	// orders says that it is the version column, whose values must keep their order.
	orders bool
	form   *readback.Form
	// These are reused by spell.
	text, spelled []byte
}

func (t *table) columnIndex(name string) int {
	return slices.IndexFunc(t.columns, func(c *column) bool { return c.Name == name })
}

func (t *table) columnIndexes(names []string) (indexes []int) {
	for _, name := range names {
		indexes = append(indexes, t.columnIndex(name))
	}
	return indexes
}

func (t *table) keyed() bool { return len(t.key) > 0 }

func (t *table) swept() bool { return len(t.repair.Swept) > 0 }

// settle works out, once the topics have been read, what can be known of the table.
func (t *table) settle() {
	if t.obstacle != "" {
		return
	}
	t.settleCompleteness()
	t.blank = make(row, len(t.columns))
	for i, c := range t.columns {
		c.form, c.orders = readback.NewForm(t.sink.Dialect(), c.Column, c.sources), i == t.version
		t.blank[i] = t.defaultOf(c)
		if !c.written {
			continue
		}
		if obstacle := t.obstacleTo(i); obstacle == "" {
			t.compared = append(t.compared, i)
		} else if !slices.Contains(t.key, i) && !slices.Contains(t.replaceBy, i) && i != t.version {
			t.partial = true
			t.note("column %s is not compared: %s", c.Name, obstacle)
		} else {
			t.compared, t.hasOtherWriters, t.complete = append(t.compared, i), true, false
			t.note("rows are matched by column %s, and may not be found: %s", c.Name, obstacle)
		}
	}
}

func (t *table) settleCompleteness() {
	t.startKnown, t.complete = !t.inherited, true
	for _, l := range t.lanes {
		l.doubtUnseenTruncates()
		gone := max(l.goneUntil, l.blindUntil)
		if gone <= max(l.begin, l.firstLoaded, l.wipedUntil) && l.blindUntil <= l.wipedUntil {
			continue
		}
		t.startKnown = false
		if t.swept() && t.deletedAt == none && gone <= l.sweptUntil {
			continue
		}
		t.complete, t.lacksRecords = false, true
		if l.goneUntil > l.blindUntil {
			t.note("%s has removed records of %s", l.goneBy, l.Topic)
		}
	}
	if t.inherited && (!t.swept() || t.deletedAt != none) {
		t.complete = false
		t.note("the table may have rows from before its topics' records")
	}
	if t.hasOtherWriters {
		t.startKnown, t.complete = false, false
	}
}

// defaultOf returns the value that a row has in a column for which no change has had one.
func (t *table) defaultOf(c *column) cell {
	switch {
	case !c.Filled:
		return null
	case t.created && len(c.defaults) == 1:
		return c.spell(c.defaults[0])
	}
	return unknown
}

// obstacleTo says why a column cannot be compared, or returns "". Without a key a row is found by all its values, so
// none of them may be unknown.
func (t *table) obstacleTo(i int) string {
	switch c := t.columns[i]; {
	case c.obstacle != "":
		return c.obstacle
	case readback.Respells(t.sink.Dialect(), c.Column):
		return fmt.Sprintf("the target rewrites values of the type %s", c.TypeName)
	case t.keyed():
	case c.everUnknown || c.remadeAt > 0 || (c.everAbsent && (t.blank[i] == unknown || len(t.remade) > 0)):
		return "the topic does not tell its value in every row, and the table has no key"
	case c.unmatched || (t.matches && !t.stillSent(c)):
		return "deletes do not go by it, and the table has no key"
	}
	return ""
}

// stillSent reports whether the newest schema of any source loads into a column.
func (t *table) stillSent(c *column) bool {
	return isOwnColumn(c.Name) || slices.ContainsFunc(t.record.Value.Feeders, func(f state.Feeder) bool {
		for _, accepted := range f.History.Columns {
			if accepted.Target == c.Name {
				return true
			}
		}
		return false
	})
}
