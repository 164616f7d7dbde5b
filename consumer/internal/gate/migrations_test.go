package gate

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/sqlite"
	"github.com/driftgate/driftgate/sinks/state"
)

// packingLog gives all its remaining events at once, in packs where they allow it.
type packingLog struct{ sliceLog }

func (l *packingLog) Next(context.Context, int64, time.Duration) (events []*routing.Event, _ error) {
	if l.AtEnd() {
		return nil, ErrEndOfLog
	}
	for ; !l.AtEnd(); l.next++ {
		e := *l.events[l.next]
		e.Event = new(*e.Event)
		if len(events) == 0 || !events[len(events)-1].Absorb(e.Event, 0) {
			events = append(events, &e)
		}
	}
	for _, e := range events {
		e.Seal()
	}
	return events, nil
}

// migrating is the SQLite table t, which a change stream feeds through three partitions. The last of those belongs to
// a second instance. Their gates live on between drains, and so do the plans that they have cached.
type migrating struct {
	*fixture
	db     *sql.DB
	name   schema.Name
	stream *decode.Stream
	logs   [3]packingLog
	gates  [3]*Gate
	// clock is the source's time, in seconds. Each change takes one.
	clock     int64
	flattened bool
}

func newMigrating(t *testing.T) *migrating {
	path := filepath.Join(t.TempDir(), "target.db")
	m := &migrating{fixture: newFixture(t), name: schema.Name{Table: "t"}, stream: new(decode.Decoder).Stream("t")}
	var err error
	m.sink, err = sqlite.Open(t.Context(), path)
	m.must(err)
	m.db, err = sql.Open("sqlite", path)
	m.must(err)
	t.Cleanup(func() { m.must(errors.Join(m.db.Close(), m.sink.Close())) })
	m.options.Policy.OnRemovedColumn, m.options.LockBudget = evolution.Ignore, time.Minute
	m.clock = time.Now().Add(-time.Hour).Unix()
	m.restart()
	return m
}

func (m *migrating) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *migrating) lane(n int) state.Record[state.Lane] {
	partition := testPartition
	partition.Number = int32(n)
	lane, err := state.Get[state.Lane](m.t.Context(), m.sink, state.LaneKey(m.name, partition))
	m.must(err)
	lane.Value.Table, lane.Value.Partition = m.name, partition
	return lane
}

func (m *migrating) restart() {
	env := &Env{
		Sink: m.sink, Observer: m.fixture, Logger: slog.New(slog.DiscardHandler),
		SendLetters: func(context.Context, string, iter.Seq[decode.Letter]) error { return nil },
	}
	first := NewWriter(env)
	for n, w := range []*Writer{first, first, NewWriter(env)} {
		lane := m.lane(n)
		m.logs[n].next = lane.Value.Mark
		m.gates[n] = New(w, lane, &m.logs[n])
	}
}

// change returns the next change that the source makes. Each of columns, which follow the key id, is written as
// "name type", with ! after a required one and = before a default. row has the values in that order, from the id on.
func (m *migrating) change(columns, row string) decode.Record {
	m.clock++
	var values []json.RawMessage
	m.must(json.Unmarshal([]byte("["+row+"]"), &values))
	var fields []string
	after := map[string]json.RawMessage{}
	for i, column := range strings.Split(strings.TrimSuffix("id int32!; "+columns, "; "), "; ") {
		column, literal, hasDefault := strings.Cut(column, "=")
		column, required := strings.CutSuffix(column, "!")
		name, kind, _ := strings.Cut(column, " ")
		kind, logical, _ := strings.Cut(kind, ":")
		field := fmt.Sprintf(`"field": %q, "type": %q, "name": %q, "optional": %t`, name, kind, logical, !required)
		if hasDefault {
			field += `, "default": ` + literal
		}
		fields, after[name] = append(fields, "{"+field+"}"), values[i]
	}
	rowSchema := `"type": "struct", "optional": true, "name": "db.t.Value", "fields": [` + strings.Join(fields, ",") + "]"
	payload, err := json.Marshal(after)
	m.must(err)
	value := fmt.Appendf(nil, `{"schema": {"type": "struct", "fields": [{"field": "before", %s}, {"field": "after", %[1]s},
		{"field": "source", "type": "struct", "fields": [{"field": "table", "type": "string"}, {"field": "ts_ms", "type": "int64"}]},
		{"field": "op", "type": "string"}]},
		"payload": {"before": null, "after": %s, "source": {"table": "t", "ts_ms": %d}, "op": "c"}}`, rowSchema, payload, 1000*m.clock)
	if m.flattened {
		value = fmt.Appendf(nil, `{"schema": {%s}, "payload": %s}`, rowSchema, payload)
	}
	key := fmt.Appendf(nil, `{"schema": {"type": "struct", "fields": [%s]}, "payload": {"id": %s}}`, fields[0], values[0])
	return decode.Record{Topic: "t", Key: key, Value: value, Time: time.Unix(m.clock, 0)}
}

func (m *migrating) write(partition int, records ...decode.Record) {
	log := &m.logs[partition]
	for _, r := range records {
		r.Partition, r.Offset = int32(partition), int64(len(log.events))
		m.t.Logf("partition %d gets %s", partition, r.Value[bytes.LastIndex(r.Value, []byte(`"before"`))+1:])
		e := &decode.Event{Record: r}
		m.must(m.stream.Decode(m.t.Context(), e))
		log.events = append(log.events, &routing.Event{Event: e, Configured: m.name, Options: &m.options})
	}
}

// load writes records to a partition, and drains that.
func (m *migrating) load(partition int, records ...decode.Record) {
	m.t.Helper()
	m.write(partition, records...)
	m.t.Logf("partition %d loads", partition)
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	if err := m.gates[partition].Run(ctx); !errors.Is(err, ErrEndOfLog) {
		m.t.Fatalf("the gate has ended with %v", err)
	}
}

func (m *migrating) exec(statement string) {
	m.t.Helper()
	_, err := m.db.ExecContext(m.t.Context(), statement)
	m.must(err)
}

// values returns a column's values in order of id, with - for NULL.
func (m *migrating) values(column string) (all string) {
	m.t.Helper()
	m.must(m.db.QueryRowContext(m.t.Context(), "SELECT group_concat(ifnull("+column+", '-'), ' ' ORDER BY id) FROM t").Scan(&all))
	return all
}

func (m *migrating) doubts() string {
	repair, err := state.Get[state.Repair](m.t.Context(), m.sink, state.RepairKey(m.name))
	m.must(err)
	var ids []string
	for _, d := range repair.Value.Doubts {
		ids = append(ids, d.ID)
	}
	return strings.Join(ids, " ")
}

func (m *migrating) holds() (reasons string) {
	for n := range m.gates {
		if hold := m.lane(n).Value.Hold; hold != nil {
			reasons += hold.Reason
		}
	}
	return reasons
}

// check compares a column and the table's doubts, and expects that all has loaded.
func (m *migrating) check(column, values, doubts string) {
	m.t.Helper()
	if got := m.values(column); got != values || m.doubts() != doubts || m.holds() != "" || m.letters > 0 {
		m.t.Fatalf("%s is %q with the doubts %q, %d dead letters and the holds %q; want %q and %q",
			column, got, m.doubts(), m.letters, m.holds(), values, doubts)
	}
}

func (m *migrating) expectHold(words string) {
	m.t.Helper()
	if !strings.Contains(m.holds(), words) {
		m.t.Fatalf("the holds are %q, want one with %q", m.holds(), words)
	}
}

// asPreviousRelease removes from the table's record all that the previous release does not store.
func (m *migrating) asPreviousRelease(edit func(*state.Feeder)) {
	record, err := state.Get[state.Table](m.t.Context(), m.sink, state.TableKey(m.name))
	m.must(err)
	f := &record.Value.Feeders[0]
	f.Made, f.History.Dropped = "", nil
	for i := range f.History.Columns {
		f.History.Columns[i].Lineage = nil
	}
	edit(f)
	m.must(m.sink.Record(m.t.Context(), state.Update{record.Put()}))
	m.restart()
}

func TestADefaultReachesEveryRowFromBeforeItsColumn(t *testing.T) {
	const added = `tier string!="basic"; rank int32=7`
	for name, order := range map[string][]int{"in order": {0, 1, 2}, "one is behind": {0, 2, 1}, "the new schema is first": {2, 0, 1}} {
		t.Run(name, func(t *testing.T) {
			m := newMigrating(t)
			changes := []decode.Record{m.change("", "1"), m.change("", "2"), m.change(added, `3, "gold", null`)}
			for _, n := range order {
				m.load(n, changes[n])
			}
			m.check("tier", "basic basic gold", "")
			m.check("rank", "7 7 -", "")
		})
	}
}

func TestADefaultThatCannotBeKnownNeedsASnapshot(t *testing.T) {
	const added = "made int64:io.debezium.time.MicroTimestamp!=0"
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		m := newMigrating(t)
		changes := []decode.Record{m.change("", "1"), m.change(added, "2, 1772359200000000")}
		for _, n := range order {
			m.load(n, changes[n])
		}
		m.check("made IS NULL", "1 0", "default:made")
	}
}

// A PostgreSQL connector that lags takes a column's type name from the catalog, and sends NULL for what does not fit it.
func TestChangesThatTheConnectorReadAsALaterTypeNeedASnapshot(t *testing.T) {
	named := func(r decode.Record, sourceType string) decode.Record {
		parameters := `"field": "stars", "parameters": {"__debezium.source.column.type": "` + sourceType + `"},`
		r.Value = bytes.ReplaceAll(r.Value, []byte(`"field": "stars",`), []byte(parameters))
		return r
	}
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		m := newMigrating(t)
		m.load(0, named(m.change("stars int16", "1, 4"), "INT2"))
		m.check("stars", "4", "")
		changes := []decode.Record{named(m.change("stars int16", "2, null"), "NUMERIC"), named(m.change("stars int32", "3, 5"), "INT4")}
		for _, n := range order {
			m.load(n+1, changes[n])
		}
		m.check("stars", "4 - 5", "misread:stars")
	}
}

func TestTheReportSaysThatAZeroWasAssumed(t *testing.T) {
	m := newMigrating(t)
	m.load(0, m.change("", "1"), m.change("n int32!=0; k int32!=5", "2, 1, 1"))
	m.check("n || k", "05 11", "")
	changes := m.reports[len(m.reports)-1].Changes
	if !strings.Contains(changes[0].Reason, "assumed") || strings.Contains(changes[1].Reason, "assumed") {
		t.Errorf("the report has %+v", changes)
	}
}

func TestADefaultThatChangedBeforeItWasSeenNeedsASnapshot(t *testing.T) {
	m := newMigrating(t)
	before, first, second := m.change("", "1"), m.change("n int32=1", "2, 5"), m.change("n int32=2", "3, 5")
	m.load(0, before, second)
	m.load(1, first)
	m.check("n", "2 5 5", "default:n")
}

func TestARollbackIsDecidedAnewAndARepeatIsNot(t *testing.T) {
	m := newMigrating(t)
	m.options.Policy.OnRemovedColumn = evolution.Fail
	first, behind, second := m.change("", "1"), m.change("", "2"), m.change("note string", `3, "x"`)
	m.load(0, first, second, first, second)
	m.load(1, behind)
	m.check("note", "- - x", "")
	m.load(1, m.change("", "4"))
	m.expectHold("column 'note' is not in the source")
}

func TestARepeatFollowsAColumnThatAPersonHasRenamed(t *testing.T) {
	m := newMigrating(t)
	m.options.Policy.OnRemovedColumn = evolution.Fail
	first, behind := m.change("country string", `1, "Peru"`), m.change("country string", `2, "Chad"`)
	m.load(0, first, m.change("name string", `3, "Mali"`))
	m.expectHold("may have been renamed to 'name'")
	m.exec("ALTER TABLE t RENAME country TO name")
	m.load(0)
	m.load(1, behind)
	m.check("name", "Peru Chad Mali", "")
	m.load(0, m.change("country string", `4, "Fiji"`))
	m.expectHold("may have been renamed to 'country'")
	m.exec("ALTER TABLE t RENAME name TO country")
	m.load(0)
	m.check("country", "Peru Chad Mali Fiji", "")
}

func TestARenameThatSplitsAColumnNeedsASnapshot(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		m := newMigrating(t)
		changes := []decode.Record{m.change("country string", `1, "Peru"`), m.change("name string", `2, "Mali"`)}
		for _, n := range order {
			m.load(n, changes[n])
		}
		m.check("name", "- Mali", "rename:name")
	}
}

func TestAColumnThatComesBackReadsAsAtTheSource(t *testing.T) {
	const wide = "memo string"
	m := newMigrating(t)
	first, behind, drop := m.change(wide, `1, "void"`), m.change(wide, `2, "late"`), m.change("", "3")
	back := m.change(wide, `4, "fresh"`)
	m.load(0, first, drop, back)
	m.load(1, behind, m.change(wide, `5, "newer"`)) // These make one pack.
	m.load(0, first, drop, back)
	m.check("memo", "- - - fresh newer", "")
	m.check("__dpone__old__memo", "void late - - -", "")
}

func TestAnotherInstanceLearnsThatAColumnWasDropped(t *testing.T) {
	const wide = "memo string"
	for name, meanwhile := range map[string]func(*migrating){"at its commit": func(*migrating) {}, "in a review": func(m *migrating) { m.load(2) }} {
		t.Run(name, func(t *testing.T) {
			m := newMigrating(t)
			m.load(2, m.change(wide, `1, "void"`))
			m.load(0, m.change("", "2"))
			meanwhile(m)
			m.load(2, m.change(wide, `3, "fresh"`))
			m.check("memo", "- - fresh", "")
		})
	}
}

func TestADropThatIsSeenAfterTheColumnsReturnNeedsASnapshot(t *testing.T) {
	const wide = "memo string"
	m := newMigrating(t)
	first, drop, back := m.change(wide, `1, "void"`), m.change("", "2"), m.change(wide, `3, "fresh"`)
	m.load(0, first, back)
	m.load(1, drop, m.change(wide, `4, "newer"`))
	m.check("memo", "void - fresh newer", "returned:memo")
}

func TestAPersonMayRunTheDDLForAColumnThatComesBack(t *testing.T) {
	const wide = "n int32=7"
	m := newMigrating(t)
	m.load(0, m.change(wide, "1, 1"), m.change("", "2"))
	m.options.DDLMode = routing.ManualApproval
	m.load(0, m.change(wide, "3, 3"))
	m.expectHold("has been added again")
	m.exec(strings.Join(m.reports[len(m.reports)-1].DDL, "; "))
	m.load(0)
	m.check("n", "7 7 3", "")
}

func TestAColumnThatAPersonRenamedOntoADroppedOneKeepsItsValues(t *testing.T) {
	for statement, doubts := range map[string]string{
		"ALTER TABLE t RENAME a TO __dpone__old__a": "", "ALTER TABLE t DROP a": "returned:a",
	} {
		m := newMigrating(t)
		m.load(0, m.change("a int32; b int32", "1, 10, 11"), m.change("b int32", "2, 21"))
		m.exec(statement + "; ALTER TABLE t RENAME b TO a")
		m.load(0, m.change("a int32", "3, 31"))
		m.check("a", "11 21 31", doubts)
	}
}

func TestATableThatSeemsRenamedNeedsASnapshot(t *testing.T) {
	for op, doubts := range map[string]string{"c": "", "u": "renamed_table"} {
		m := newMigrating(t)
		m.load(0, m.change("n int32", "1, 1"))
		m.name.Table = "renamed"
		m.restart()
		r := m.change("n int32", "1, 2")
		r.Value = []byte(strings.NewReplacer(`"table": "t"`, `"table": "renamed"`, `"op": "c"`, `"op": "`+op+`"`).Replace(string(r.Value)))
		m.load(1, r)
		if m.doubts() != doubts {
			t.Errorf("a first record with the op %s gives the doubts %q, want %q", op, m.doubts(), doubts)
		}
	}
}

func TestAnUpgradeAloneChangesNoReplica(t *testing.T) {
	const wide = "n int32=7"
	t.Run("with a partition behind", func(t *testing.T) {
		m := newMigrating(t)
		first, behind := m.change("", "1"), m.change("", "2")
		m.load(0, first, m.change(wide, "3, 3"))
		m.asPreviousRelease(func(*state.Feeder) {})
		m.options.Policy.OnRemovedColumn = evolution.Fail
		m.load(1, behind)
		m.load(0, m.change(wide, "4, 4"))
		m.check("n", "7 7 3 4", "")
		m.load(0, m.change("", "5"))
		m.expectHold("column 'n' is not in the source")
	})
	t.Run("after a rollback that passed as an older schema", func(t *testing.T) {
		m := newMigrating(t)
		m.load(0, m.change("", "1"), m.change(wide, "2, 2"))
		m.asPreviousRelease(func(f *state.Feeder) { f.Noted = f.Accepted[:1] })
		m.options.Policy.OnRemovedColumn = evolution.Fail
		m.load(0, m.change("", "3"))
		m.check("id", "1 2 3", "")
		m.load(0, m.change(wide, "4, 4"))
		m.check("n", "7 7 7 4", "")
	})
}

func TestATableThatIsAppendedToKeepsItsPast(t *testing.T) {
	m := newMigrating(t)
	m.options.Mode, m.options.Policy.OnRemovedColumn = routing.Append, evolution.Fail
	m.load(0, m.change("", "1"), m.change("n int32=7", "2, 2"), m.change("", "3"))
	m.check("n", "- 2 -", "")
}

func TestFlattenedRecordsGetDefaultsAndDoubtARollback(t *testing.T) {
	m := newMigrating(t)
	m.flattened = true
	first, behind := m.change("", "1"), m.change("", "2")
	m.load(0, first, m.change("n int32=7", "3, 3"))
	m.load(1, behind)
	m.check("n", "7 7 3", "")
	m.load(1, m.change("", "4"))
	m.check("id", "1 2 3 4", "rollback")
}

func TestANewFieldWithoutASchemaNeedsASnapshot(t *testing.T) {
	m := newMigrating(t)
	m.options.MaxInferred = 10
	load := func(id int, fields string) {
		m.load(0, decode.Record{Time: time.Now(), Key: fmt.Appendf(nil, `{"id": %d}`, id), Value: fmt.Appendf(nil,
			`{"before": null, "after": {"id": %d, %s}, "source": {"connector": "postgresql", "table": "t"}, "op": "c"}`, id, fields)})
	}
	load(1, `"note": null`)
	load(2, `"note": "x"`)
	m.check("note", "- x", "")
	load(3, `"note": null, "tier": "gold"`)
	m.check("tier", "- - gold", "default:tier")
}

func TestRowsWithoutAKeyThatAreBehindAMigrationNeedASnapshot(t *testing.T) {
	for doubts, order := range map[string][]int{"": {0, 1}, "keyless_columns": {1, 0}} {
		m := newMigrating(t)
		changes := []decode.Record{m.change("", "1"), m.change("n int32=5", "2, 6")}
		for _, n := range order {
			changes[n].Key = nil
			m.load(n, changes[n])
		}
		m.check("n", "5 6", doubts)
	}
}

// sourceTable is a model of a source: its columns with their defaults, and its rows by id.
type sourceTable struct {
	defaults map[string]string
	rows     map[int]map[string]string
}

// migrate drops a column if the source has it, and else adds it.
func (s sourceTable) migrate(column, value string) {
	if _, exists := s.defaults[column]; exists {
		delete(s.defaults, column)
		return
	}
	s.defaults[column] = value
	for _, row := range s.rows {
		row[column] = value
	}
}

func (s sourceTable) write(m *migrating, id int) decode.Record {
	var columns []string
	values := []string{fmt.Sprint(id)}
	s.rows[id] = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.defaults)) {
		s.rows[id][name] = fmt.Sprint(100 + m.clock%100)
		columns, values = append(columns, name+" int32="+s.defaults[name]), append(values, s.rows[id][name])
	}
	return m.change(strings.Join(columns, "; "), strings.Join(values, ","))
}

func (s sourceTable) values(column string) string {
	var all []string
	for _, id := range slices.Sorted(maps.Keys(s.rows)) {
		all = append(all, strings.Replace(s.rows[id][column], "null", "-", 1))
	}
	return strings.Join(all, " ")
}

// Columns come and go, while the connector repeats itself and the instances restart. With even seeds the partitions
// keep up, and the table must equal its source. With odd ones they lag, and it may instead say that it does not.
func TestAReplicaEqualsItsSourceOrSaysSo(t *testing.T) {
	const droppedTwice = 539 // This seed adds and drops a column twice while two partitions lag.
	for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, droppedTwice} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m, random, lags := newMigrating(t), rand.New(rand.NewPCG(seed, 0)), seed%2 == 1
			source := sourceTable{map[string]string{}, map[int]map[string]string{}}
			var sent [3][]decode.Record
			for range 14 {
				if random.IntN(3) == 0 {
					source.migrate([]string{"a", "b"}[random.IntN(2)], []string{"null", "7", "8"}[random.IntN(3)])
				}
				id := random.IntN(9)
				n := id % len(sent)
				sent[n] = append(sent[n], source.write(m, id))
				m.write(n, sent[n][len(sent[n])-1])
				switch random.IntN(8) {
				case 0:
					m.write(n, sent[n][random.IntN(len(sent[n])):]...)
				case 1:
					m.restart()
				}
				if !lags || random.IntN(3) == 0 {
					m.load(n)
				}
			}
			for _, n := range random.Perm(len(sent)) {
				m.load(n)
			}
			for column := range source.defaults {
				if !lags || m.doubts() == "" {
					m.check(column, source.values(column), "")
				}
			}
		})
	}
}
