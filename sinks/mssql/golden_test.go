package mssql

import (
	"cmp"
	"database/sql/driver"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name string, lines []string) {
	t.Helper()
	path, got := filepath.Join("testdata", name), strings.Join(lines, "\n")+"\n"
	if *update {
		must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != got {
		t.Errorf("%s is stale (%v): run go test ./sinks/mssql -update, and read the difference", path, err)
	}
}

type with = map[int]driver.Value

func TestLoadingSQL(t *testing.T) {
	const spec = "k mssql:varchar(9)!; region text; version numeric; gone boolean; serial int!"
	rows := []string{`["a", "eu", 1.50, null, 1]`, `["b", "~", 2, null, 2]`, `-["c", null, 3, true, null]`}
	shadow := schema.Table{Name: schema.Name{Schema: "dbo", Table: "it's new"}}
	var lines []string
	for _, c := range []struct {
		name string
		key  []string
		load sinks.Load
		rows []string
	}{
		{"append", nil, sinks.Load{}, rows[:1]},
		{"merge", []string{"k"}, sinks.Load{}, rows},
		{"merge by version, with soft deletes", []string{"k"}, sinks.Load{Version: "version", OnDelete: []string{"gone"}}, rows[2:]},
		{"replace", nil, sinks.Load{ReplaceBy: []string{"region", "gone"}}, rows[:1]},
		{"full refresh", nil, sinks.Load{ReplaceAll: true}, rows[:1]},
		{"recreate", nil, sinks.Load{Rebuild: &sinks.Rebuild{Shadow: shadow, Retired: schema.Name{Schema: "dbo", Table: "old]"}}}, nil},
	} {
		s := newScript(catalogColumn("k", "varchar", 9, with{atNullable: false}), catalogColumn("region", "nvarchar", -1, nil),
			catalogColumn("version", "nvarchar", -1, nil), catalogColumn("gone", "bit", 1, nil), catalogColumn("serial", "int", 4, with{atIdentity: c.name == "append"}))
		s.grants = [][]driver.Value{{"G", "SELECT", "", "readers"}, {"W", "UPDATE", "", "own]ers"}, {"D", "SELECT", "region", "readers"}}
		x := s.subject(t, c.key...)
		l, _ := x.load(c.load, spec, c.rows...)
		must(t, x.sink.Load(t.Context(), l, firstMark))
		lines = append(lines, "-- "+c.name)
		for _, statement := range s.log {
			if !strings.HasPrefix(statement, "SET LOCK_TIMEOUT") || strings.HasSuffix(statement, "TRANSACTION") { // the others depend on the clock
				lines = append(lines, statement)
			}
		}
		lines = append(lines, "")
	}
	golden(t, "loading.sql", lines)
}

func TestOrderingSQL(t *testing.T) {
	const spec = "id int; gone boolean; at text"
	stream := position.Stream("topic", "", 0)
	at := position.Position{Micros: 1, Stream: stream}.String()
	row, from := fmt.Sprintf("[1, null, %q]", at), map[string]int64{stream: 5}
	var lines []string
	for _, c := range []struct {
		name string
		key  []string
		load sinks.Load
		rows []string
	}{
		{"merge", []string{"id"}, sinks.Load{}, []string{"-" + row, row}},
		{"truncate", []string{"id"}, sinks.Load{Truncate: at, Forget: &sinks.Forget{Before: from}}, nil},
		{"sweep, with soft deletes", []string{"id"},
			sinks.Load{OnDelete: []string{"gone"}, Sweep: &sinks.Sweep{From: from, DeletedAt: "gone"}}, nil},
		{"delete one of two equal rows", nil, sinks.Load{Match: []string{"id", "gone"}}, []string{"-" + row}},
	} {
		s := newScript(catalogColumn("id", "int", 4, nil), catalogColumn("gone", "bit", 1, nil), catalogColumn("at", "nvarchar", -1, nil))
		x := s.subject(t, c.key...)
		c.load.Position = "at"
		l, _ := x.load(c.load, spec, c.rows...)
		if l.Sweep != nil {
			_, marks := x.load(sinks.Load{}, spec, "[1, true, null]")
			marks.Batch.Vectors, marks.Columns = marks.Batch.Vectors[1:2], marks.Columns[1:2]
			l.Sweep.Marks = marks
		}
		must(t, x.sink.Load(t.Context(), l, nil))
		lines = slices.Concat(lines, []string{"-- " + c.name}, s.log, []string{""})
	}
	golden(t, "ordering.sql", lines)
}

func TestAlteringSQL(t *testing.T) {
	s := newScript(
		catalogColumn("id", "int", 4, with{atNullable: false}),
		catalogColumn("n", "int", 4, with{atNullable: false, atDefault: "seven", atDefinition: "((7))"}),
		catalogColumn("code", "varchar", 5, with{atCollation: "Cyrillic_General_CS_AS"}),
		catalogColumn("thin", "smallint", 2, with{atSparse: true}),
		catalogColumn("phone", "nvarchar", 20, with{atNullable: false, atAlias: "[dbo].[Phone]", atDefault: "none", atDefinition: "('')"}),
		catalogColumn("ssn", "nvarchar", 20, with{atMasked: true}),
		catalogColumn("utf8", "varchar", 5, with{atCollation: "Latin1_General_100_CI_AS_SC_UTF8"}),
		catalogColumn("mail", "nvarchar", 900, nil),
		catalogColumn("a", "int", 4, nil), catalogColumn("b", "int", 4, nil), catalogColumn("c", "int", 4, nil), catalogColumn("d", "int", 4, nil),
	)
	s.indexes = [][]driver.Value{
		catalogKey(1, "pk", "id", with{atKind: int64(1), atPrimary: true, atUnique: true, atCompression: int64(2)}),
		catalogKey(2, "by_code", "a", with{atOrdinal: int64(0), atIncluded: true, atFiltered: true, atFilter: "([d]>(0))"}),
		catalogKey(2, "by_code", "code", with{atDescending: true}),
		catalogKey(3, "elsewhere", "b", with{atFilegroup: int64(2)}),
		catalogKey(4, "by_mail", "mail", nil),
	}
	s.dependents = [][]driver.Value{{"computed column", "twice", "", "([c]*(2))"}, {"foreign key", "fk", "c", ""}, {"statistics", "stats", "d", ""}}
	x := s.subject(t, "id")
	var lines []string
	for _, column := range []string{
		"n bigint!", "n int", "code mssql:varchar(9)", "code varchar(5)", "code text", "thin int", "phone mssql:nvarchar(10)", "phone text!", "ssn text",
		"mail text", "a bigint", "b bigint", "c bigint", "d bigint", `f real="NaN"`, "utf8 varchar(5)", "utf8 varchar(6)", "code varchar(2)", "thin text", "thin real", "",
	} {
		spec := "id int!; " + column
		if column == "" {
			spec = "id bigint!"
		}
		seen, plan := x.plan(spec)
		lines = append(lines, "-- "+spec)
		for _, statement := range plan.DDL() {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s; -- %s %s", statement.SQL, statement.Risk, statement.Obstacle)))
		}
		if plan.Breaking() {
			script, err := x.sink.Remedy(t.Context(), seen, plan)
			must(t, err)
			lines = append(lines, "-- by hand: "+cmp.Or(script, "nothing"))
		}
	}
	seen, plan := s.subject(t, "mail", "a").plan("id int!; mail text; a int")
	script, err := x.sink.Remedy(t.Context(), seen, plan)
	must(t, err)
	created := evolution.Decide(evolution.Input{
		Columns: source("k text; b bytea; c char(2); n mssql:nchar(2); v mssql:varchar(2); long varchar(2001)"), Key: []string{"k", "b"},
		Target: schema.Table{Name: schema.Name{Schema: "it's", Table: "t"}, NoSchema: true}, Policy: evolution.DefaultPolicy(), Dialect: Dialect(),
	})
	golden(t, "altering.sql", append(append(lines, "-- another key", script, "-- a new table"), evolution.SQL(created.DDL())...))
}

func TestTextKeepsItsRoomAsTheSourceGrows(t *testing.T) {
	in := evolution.Input{Target: schema.Table{Name: tableT}, Policy: evolution.DefaultPolicy(), Dialect: Dialect()}
	for _, c := range [][2]string{{"varchar(50)", "nvarchar(100)"}, {"varchar(50)", "nvarchar(100)"}, {"varchar(60)", "nvarchar(120)"}} {
		in.Columns = source("v " + c[0])
		plan := evolution.Decide(in)
		same(t, c[0], plan.After.Columns[0].TypeName, c[1])
		in.Target, in.History = plan.After, &plan.History
	}
	in.Columns, in.History = source("v varchar(120)"), nil
	if plan := evolution.Decide(in); len(plan.Changes) > 0 {
		t.Errorf("a column that somebody made as long as the source's needs %+v", plan.Changes)
	}
}

func TestValuesThatWouldChangeAreRefusedBeforeTheyAreSent(t *testing.T) {
	for _, c := range []struct {
		base              string
		size              int
		source, good, bad string
	}{
		{"nvarchar", 6, "varchar(3)", `"é😀"`, `"é😀 "`},
		{"binary", 2, "mssql:binary(2)", `"AQI="`, `"AQ=="`},
		{"int", 4, "numeric(4,0)", `10`, `"NaN"`},
		{"real", 4, "real", `1.2e-38`, `1e-38`},
		{"float", 8, "float8", `0`, `"Infinity"`},
		{"time", 3, "time(0)", `"23:59:59"`, `"24:00:00"`},
		{"date", 3, "date", `"9999-12-31"`, `"infinity"`},
		{"datetimeoffset", 8, "timestamptz(0)", `"0001-01-01T00:00:00Z"`, `"0001-01-01T00:00:00+01:00"`},
		{"datetime", 8, "timestamp(3)", `"1753-01-01 00:00:00.997"`, `"2026-01-01 00:00:00.999"`},
		{"smalldatetime", 4, "timestamp(0)", `"2079-06-06 23:59:00"`, `"2079-06-07 00:00:00"`},
	} {
		s := newScript(catalogColumn("v", c.base, c.size, nil))
		same(t, c.base, s.subject(t).sift(sinks.Load{}, "v "+c.source, "["+c.good+"]", "["+c.bad+"]"), "1:v")
	}
}
