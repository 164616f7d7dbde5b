package bigquery

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

var update = flag.Bool("update", false, "rewrite the golden file")

// sample is SQL, with what scripts/bigquery/analyze.py needs to know about it.
type sample struct {
	name       string
	SQL        string            `json:"sql"`
	Tables     map[string]string `json:"tables"`
	Parameters map[string]string `json:"parameters"`
	Holds      bool              `json:"holds"`
}

var (
	offline    = &sink{settings: settings{dialect: dialect{dataset: "landing", stateDataset: "driftgate"}}, budget: newBudget(defaultBytesPerDay)}
	ordersName = schema.Name{Schema: "landing", Table: "orders"}
)

func rowType(fields bq.Schema) string {
	record := mapFields(&bq.FieldSchema{Type: bq.RecordFieldType, Schema: fields}, func(f *bq.FieldSchema) { f.MaxLength, f.Precision = 0, 0 })
	return sqlType(record, false)
}

func catalogOf(table schema.Table) map[string]string {
	var fields bq.Schema
	for _, c := range table.Columns {
		fields = append(fields, fieldOf(c))
	}
	return map[string]string{table.Name.String(): rowType(fields)}
}

func planFor(spec string, table schema.Table, layout schema.Layout) evolution.Plan {
	table.Name = ordersName
	return evolution.Decide(evolution.Input{Columns: columns(spec), Target: table, Layout: layout, Policy: evolution.DefaultPolicy(), Dialect: offline.dialect})
}

// loadSample is the script for some rows. Its columns t and s have the names of the statements' aliases.
func loadSample(t *testing.T, name string, l sinks.Load, layout schema.Layout, rows ...string) (sample, *loader) {
	const spec = `id int!; day date; t text!; s struct<a varchar(3), b int[]>; j json; tier int!=7; version uint256; gone timestamptz; at text`
	plan := planFor(spec, schema.Table{}, layout)
	w := offline.newLoader(l, plan.After)
	w.notes = offline.notebookOf(ordersName)
	w.Seen, w.notes.exists = plan.After, true
	sieve, err := screen(l, w.table, partOf(t, columns(spec), plan.Mapping, rows...))
	must(t, err)
	must(t, sieve.Refusal())
	s := w.openStage()
	s.name.Table = "stage"
	if encode := w.arrange(sieve); encode != nil {
		encode(0, len(w.order))
	}
	return w.sample(name, w.script(1).String()), w
}

// sample returns SQL together with all the tables that a load can touch.
func (w *loader) sample(name, sql string) sample {
	tables := catalogOf(w.table)
	for _, staging := range []schema.Name{w.stages[0].name, w.backlogTable()} {
		tables[staging.String()] = rowType(w.columns.schema())
	}
	tables[w.notes.name.String()] = rowType(notesSchema)
	tables[w.sink.inStateDataset(ownTable(state.TableID(w.table.Name))).String()] = rowType(stateSchema)
	return sample{name: name, SQL: sql, Tables: tables}
}

func loadSamples(t *testing.T) (samples []sample) {
	const (
		whole   = `[1, "2026-01-01", "x", null, null, 1, 1, null, "01"]`
		sparse  = `[1, null, "~", "~", 1, "~", 2, null, "02"]`
		deleted = `-[2, "2026-01-01", null, null, null, null, 3, "2026-01-01T00:00:00Z", "03"]`
	)
	byID, arranged := []string{"id"}, schema.Layout{PartitionBy: "day", OrderBy: []string{"id"}}
	add := func(name string, l sinks.Load, layout schema.Layout, rows ...string) *loader {
		s, w := loadSample(t, name, l, layout, rows...)
		samples = append(samples, s)
		return w
	}
	add("append", sinks.Load{}, schema.Layout{}, whole, `[2, null, "x", null, null, "~", 1, null, null]`)
	add("full refresh", sinks.Load{ReplaceAll: true}, schema.Layout{}, whole)
	add("replace partitions", sinks.Load{ReplaceBy: []string{"day"}}, arranged, whole)
	add("replace by values that may be NULL", sinks.Load{ReplaceBy: []string{"gone", "j"}}, arranged, whole)
	add("merge, partitioned by a column outside the key", sinks.Load{Key: byID}, schema.Layout{PartitionBy: "day"}, whole)
	add("merge with deletes, partitioned and clustered by the key", sinks.Load{Key: []string{"id", "day"}}, arranged, whole, deleted)
	add("merge by a key that has no equals", sinks.Load{Key: []string{"j"}}, schema.Layout{}, `[1, null, "x", null, {}, 1, 1, null, null]`)
	add("merge of new keys only", sinks.Load{Key: byID, OnlyNew: true}, schema.Layout{}, whole)
	w := add("merge with versions, soft deletes and absent cells", sinks.Load{Key: byID, Version: "version", OnDelete: []string{"gone"}}, schema.Layout{}, whole, sparse, deleted)
	samples = append(samples, w.sample("new rows that lack a required cell", w.staged().incompleteRowsSQL(w.columns.named([]string{"t"}))))

	inOrder := sinks.Load{Key: byID, Position: "at", Version: "version"}
	w = add("merge in order", inOrder, arranged, whole, deleted)
	var c script
	w.stages[0].hasNotes, w.notes.changed, w.Forget = true, true, &sinks.Forget{Before: map[string]int64{"0a": 7}}
	w.writeNotes(&c, 1)
	b := w.addToBacklog(&c, nil)
	b.Columns[6].Type = "INT64" // as if a person had since widened the column
	postponed, err := offline.mergeWork(w.table, b)
	must(t, err)
	postponed.Steps[0].SQL = strings.Replace(postponed.Steps[0].SQL, postponed.Name, "driftgate_backlog_name", 1)
	recall := w.sample("notes", recallSQL(w.notes.name, amongKeys))
	recall.Parameters = map[string]string{"since": "STRING", "keys": "STRING"}
	samples = append(samples, recall, w.sample("notes and rows go into a new backlog", c.String()),
		w.sample("its merge, as an older release runs it", postponed.Steps[0].SQL), w.sample("", postponed.Undo[0]))

	waiting, err := b.changesTo(w.table)
	must(t, err)
	samples = append(samples, w.sample("the table as its backlog will leave it", waiting.previewSQL(w.table.Columns)))

	sweep := &sinks.Sweep{From: map[string]int64{"0a": 7}, DeletedAt: "gone"}
	add("truncate", sinks.Load{Key: byID, Position: "at", Truncate: "00ff"}, arranged)
	w = add("sweep", sinks.Load{Key: byID, Position: "at", Sweep: sweep}, arranged)
	w.marks = &changes{source: rowsOf(w.stages[0]), columns: columnsFor(w.table)}
	w.marks.columns.column("gone").written = true
	samples = append(samples, w.sample("soft sweep", w.script(1).String()))

	_, w = loadSample(t, "", sinks.Load{Match: []string{"id", "s", "j"}, Position: "at"}, arranged, whole)
	w.pairings = []pairing{{stage: w.stages[0], removes: true, inserts: true, spares: true}}
	return append(samples, w.sample("rows that equal deletes", w.equalRowsSQL(w.stages[0])),
		w.sample("deletes without a key", w.script(1).String()))
}

func stateSamples() []sample {
	record := state.Record[state.Table]{Key: state.TableKey(ordersName), Value: state.Table{Name: ordersName}}
	u := append(record.Value.Report([]byte("{}")), record.Put(), state.Entry{Key: state.LaneKey(ordersName, state.Partition{}), Version: state.AnyVersion})
	c := offline.updateScript(u)
	s := sample{name: "a report, its table's record, and a lane that goes", SQL: c.String(), Tables: map[string]string{}, Parameters: map[string]string{}}
	for stateTable := range byStateTable(u) {
		s.Tables[offline.inStateDataset(stateTable).String()] = rowType(stateSchema)
	}
	for _, p := range c.parameters {
		s.Parameters[p.Name] = "ARRAY<" + rowType(stateSchema) + ">"
		if _, keys := p.Value.([]string); keys {
			s.Parameters[p.Name] = "ARRAY<STRING>"
		}
	}
	ledger := offline.inStateDataset(ledgerTable)
	return []sample{
		s, {name: "a state table", SQL: createStateSQL(ledger)},
		{name: "reports", SQL: ledgerSQL(ledger), Tables: s.Tables, Parameters: map[string]string{"prefix": "STRING"}},
	}
}

// everyType has a default for each, at some edge of it.
const everyType = `b boolean=false; i bigint=-9223372036854775808; u uint64=18446744073709551615; n decimal(5,5)=-0.00001; big decimal(60,30)=1.5; ` +
	`huge int128=-170141183460469231731687303715884105728; long decimal=123456789012345678901234567890.123456789012345678901234567890; ` +
	`f real=0.1; inf double="-Infinity"; tiny double=5e-324; t varchar(9)="a'\"\\\n\u0000é"; raw varbinary(2)="JwA="; d date="0001-01-01"; ` +
	`clock time(9)="23:59:59.999999999"; local timestamp(9)="9999-12-31T23:59:59.9999999"; at timestamptz="2026-03-01T10:00:00.12+05:45"; ` +
	`span interval(9)="P-1Y-2M3DT-0.000001999S"; id uuid="FFFFFFFF-ffff-ffff-ffff-ffffffffffff"; j json={"a":["it's",1e300]}; ` +
	`list decimal(4,1)[]=[0.1]; none date[]=[]; r struct<a int, b text[], c date>={"b":["x"]}; items array<struct<a int, b real>>=[{"a":1},{"b":0.1}]; ` +
	`m map(int, decimal(30,10))={"1":12345678901234567890.0123456789}`

func ddlSamples(t *testing.T) (samples []sample) {
	add := func(name string, table schema.Table, ddl ...string) {
		samples = append(samples, sample{name: name, SQL: strings.Join(ddl, ";\n"), Tables: catalogOf(table)})
	}
	created := planFor(everyType, schema.Table{NoSchema: true}, schema.Layout{PartitionBy: "at", Period: "hour", OrderBy: []string{"t", "i"}})
	add("create", created.After, evolution.SQL(created.DDL())...)
	for _, layout := range []schema.Layout{{PartitionBy: "d"}, {PartitionBy: "d", Period: "year"}, {PartitionBy: "local"}} {
		plan := planFor("d date; local timestamp", schema.Table{}, layout)
		add("create partitioned", plan.After, evolution.SQL(plan.DDL())...)
	}

	before := planFor("k int!; v varchar(1)!; rec struct<a int, b varchar(1)>", schema.Table{}, schema.Layout{}).After
	plan := planFor("k decimal(40,10)!; v text; rec struct<z date, b text, a decimal(20,0)>; "+everyType, before, schema.Layout{})
	if plan.Breaking() {
		t.Fatalf("%+v", plan.Changes)
	}
	// A column is analyzed as it is when its statement runs.
	for _, step := range stepsOf(sinks.Alteration{Seen: before, After: plan.After, DDL: plan.DDL()}) {
		if strings.Contains(step.SQL, "ADD COLUMN") || strings.Contains(step.SQL, "DATA TYPE") {
			add("", before, step.SQL)
		} else if step.SQL != "" {
			add("", plan.After, step.SQL)
		}
	}

	convert := offline.dialect.Convert(before, before.Columns[0], offline.Store(columns("k text")[0]))
	twin := before
	twin.Columns = append(columns("__dpone__new__k text"), before.Columns...)
	add("convert by hand", before, convert[0])
	add("", twin, convert[1:]...)
	before.PrimaryKey = []string{"v"}
	add("rekey by hand", before, offline.Rekey(before, []string{"k", "v"})...)
	swap := offline.Swap(ordersName, schema.Name{Schema: "landing", Table: "new"}, schema.Name{Schema: "landing", Table: "old"})
	add("swap", before, swap[0].SQL, swap[2].SQL)
	return samples
}

// valueSamples say that BigQuery's own casts read what a load job is given as the value that its literal has.
func valueSamples() (samples []sample) {
	for _, c := range columns(everyType + `; far interval="P10000Y3660000DT87840000H"; back interval="PT-25H-1M-1.5S"; top double="Infinity"`) {
		kept := offline.Store(c)
		if kind := kept.Type.Kind; !kept.Type.Nested() && kind != schema.JSON && kind != schema.Bytes {
			staged := encoderOf(c.Type, kept.Type, false)(nil, c.DefaultValue(), 0)
			samples = append(samples, sample{SQL: fmt.Sprintf("CAST(%s AS %s) = %s", staged, bareType(fieldOf(kept)), literal(kept)), Holds: true})
		}
	}
	samples[0].name = "staged values and their literals"
	return samples
}

func allSamples(t *testing.T) []sample {
	return slices.Concat(loadSamples(t), stateSamples(), ddlSamples(t), conversionSamples(), valueSamples())
}

func TestGoldenSQL(t *testing.T) {
	const path = "testdata/statements.sql"
	var got bytes.Buffer
	for _, s := range allSamples(t) {
		if s.name != "" {
			fmt.Fprintf(&got, "\n-- %s\n", s.name)
		}
		fmt.Fprintf(&got, "%s;\n", strings.TrimSuffix(s.SQL, ";"))
	}
	if *update {
		must(t, os.WriteFile(path, got.Bytes(), 0o644))
	}
	if want, err := os.ReadFile(path); err != nil || !bytes.Equal(want, got.Bytes()) {
		t.Errorf("%s is stale (%v): run go test ./sinks/bigquery -run GoldenSQL -update, and read the difference", path, err)
	}
}
