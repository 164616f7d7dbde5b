// Package sinktest is the suite that every sink passes. Its cases are data, and run against a real target.
package sinktest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// Target is an empty target, and a way to look at it that does not go through the sink.
type Target struct {
	Sink sinks.Sink
	// Schema is where the tables go, if not in "suite".
	Schema string
	// Exec runs SQL. In it, {t} stands for the table's quoted name.
	Exec func(table schema.Name, statement string) error
	// Read returns a column's values in order of the column id, each as the JSON that an event would have.
	Read func(table schema.Name, column schema.Column) ([]string, error)

	// Lacks has what the target cannot do, and why.
	Lacks map[Ability]string
	// Refuses has, by type name, the edge values beyond the target's range. It must refuse exactly these, and may refuse those marked in the suite.
	Refuses map[string][]string
	// Untried has the types whose edge values the server that stands in for the target cannot hold, and why.
	Untried map[string]string
	// Stride, if above 1, tries only one in so many pairs of types and defaults, on a target whose tables are slow to make.
	Stride int
}

// Run runs the suite. open is called for each group of cases.
func Run(t *testing.T, open func(*testing.T) Target) {
	for name, test := range map[string]func(*testing.T, Target){
		"EdgeValues": testEdgeValues, "WiderTypes": testWiderTypes, "Evolution": testEvolution, "Defaults": testDefaults, "Names": testNames,
		"MergeEqualsOneByOne": testMerge, "AbsentCells": testAbsentCells, "RefusedRows": testRefusedRows, "Replacing": testReplacing, "Rebuild": testRebuild,
		"State": testState, "OnceOnly": testOnceOnly, "Adoption": testAdoption,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

const budget = 30 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Columns reads "id int!; note text=\"x\"": a mark makes a column required, and JSON after = is its default.
func Columns(spec string) (all []schema.Column) {
	for part := range strings.SplitSeq(spec, "; ") {
		name, rest, _ := strings.Cut(part, " ")
		rest, literal, _ := strings.Cut(rest, "=")
		typeName, required := strings.CutSuffix(rest, "!")
		c := schema.System("").Column(name, typeName, !required)
		c.Default = json.RawMessage(literal)
		all = append(all, c)
	}
	return all
}

// table follows one table as a gate would.
type table struct {
	Target
	t      testing.TB
	name   schema.Name
	key    []string
	policy evolution.Policy

	source  []schema.Column
	plan    evolution.Plan // the last that was accepted
	history *evolution.History
}

func newTable(t testing.TB, target Target, name string, key ...string) *table {
	mapped := target.Sink.Dialect().TableName(schema.Name{Schema: cmp.Or(target.Schema, "suite"), Table: name})
	return &table{Target: target, t: t, name: mapped, key: key, policy: evolution.DefaultPolicy()}
}

func (x *table) inspect() schema.Table {
	x.t.Helper()
	seen, err := x.Sink.Inspect(x.t.Context(), x.name)
	must(x.t, err)
	return seen
}

func (x *table) decide(source []schema.Column, seen schema.Table) evolution.Plan {
	return evolution.Decide(evolution.Input{Columns: source, Key: x.key, Target: seen, History: x.history, Policy: x.policy, Dialect: x.Sink.Dialect()})
}

// evolve applies a schema, and checks that planning again finds nothing.
func (x *table) evolve(source []schema.Column) *table {
	x.t.Helper()
	seen := x.inspect()
	plan := x.decide(source, seen)
	if plan.Breaking() {
		x.t.Fatalf("the plan is breaking: %+v", plan.Changes)
	}
	if err := x.Sink.Alter(x.t.Context(), sinks.Alteration{Seen: seen, After: plan.After, DDL: plan.DDL(), Budget: budget}, nil); err != nil {
		x.t.Fatalf("%v: %v", evolution.SQL(plan.DDL()), err)
	}
	x.source, x.plan, x.history = source, plan, &plan.History
	if again := x.decide(source, x.inspect()); len(again.Changes) > 0 || !slices.Equal(again.Mapping, plan.Mapping) {
		x.t.Fatalf("after %v a second plan has %+v, into %v", evolution.SQL(plan.DDL()), again.Changes, again.Mapping)
	}
	return x
}

// part reads rows, each a JSON array. One that starts with "-" is a delete, and the cell "~" is absent.
func (x *table) part(rows ...string) sinks.Part {
	x.t.Helper()
	batch := &schema.Batch{}
	for _, c := range x.source {
		batch.Vectors = append(batch.Vectors, schema.NewVector(c.Type))
	}
	for _, row := range rows {
		row, deletes := strings.CutPrefix(row, "-")
		var cells []json.RawMessage
		must(x.t, json.Unmarshal([]byte(row), &cells))
		for i, cell := range cells {
			if string(cell) == `"~"` {
				batch.Vectors[i].AppendAbsent()
			} else if err := batch.Vectors[i].AppendJSON(cell); err != nil {
				x.t.Fatalf("%s as %s: %v", cell, x.source[i].Type, err)
			}
		}
		batch.Deletes = append(batch.Deletes, deletes)
	}
	return sinks.Part{Batch: batch, Columns: x.plan.Mapping, Skip: map[int]bool{}}
}

func (x *table) load(l sinks.Load, u state.Update, parts ...sinks.Part) error {
	if l.Key, l.Budget = x.plan.Key, budget; !l.Seen.Exists {
		l.Seen = x.inspect()
	}
	l.Parts = func(yield func(sinks.Part, error) bool) {
		for _, part := range parts {
			if part.Batch == nil {
				yield(part, errInterrupted)
			}
			if part.Batch == nil || !yield(part, nil) {
				return
			}
		}
	}
	return x.Sink.Load(x.t.Context(), l, u)
}

// errInterrupted is what a part without a batch stands for.
var errInterrupted = errors.New("the rows stopped coming")

func (x *table) add(rows ...string) *table {
	x.t.Helper()
	must(x.t, x.load(sinks.Load{}, nil, x.part(rows...)))
	return x
}

func (x *table) read(name string) []string {
	x.t.Helper()
	column, ok := x.inspect().Column(name)
	if !ok {
		x.t.Fatalf("%s has no column %q", x.name, name)
	}
	if i := slices.Index(x.plan.Mapping, name); i >= 0 && x.source[i].Type.Kind == schema.Bytes {
		column.Type.Kind = schema.Bytes // a target may keep bytes and text alike
	}
	values, err := x.Read(x.name, column)
	must(x.t, err)
	return values
}

// expect compares a column with values, which are separated by spaces.
func (x *table) expect(column, values string) {
	x.t.Helper()
	if got := strings.Join(x.read(column), " "); got != values {
		x.t.Errorf("%s.%s is %s, want %s", x.name, column, got, values)
	}
}

func (x *table) exec(format string, args ...any) {
	x.t.Helper()
	must(x.t, x.Exec(x.name, fmt.Sprintf(format, args...)))
}

var columns = Columns
