//go:build analyzer

package mssql

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// The parser checks syntax only: not names, types or collations.
func TestMicrosoftsParserAcceptsEveryStatement(t *testing.T) {
	python, batches := testservers.ScriptDom(t), allBatches(t)
	wrong := []string{"ALTER TABLE t ADD COLUMN n int", "ALTER TABLE t ALTER COLUMN n int NULL SPARSE", "EXEC (N'CREATE SCHEMA')"}
	input, err := json.Marshal(slices.Concat(batches, wrong))
	must(t, err)
	scriptDom := exec.CommandContext(t.Context(), python, "../../scripts/sqlserver/parse.py")
	scriptDom.Stdin, scriptDom.Stderr = bytes.NewReader(input), os.Stderr
	output, err := scriptDom.Output()
	must(t, err)
	var verdicts []string
	must(t, json.Unmarshal(output, &verdicts))
	if len(verdicts) != len(batches)+len(wrong) {
		t.Fatalf("%d verdicts", len(verdicts))
	}
	for i, batch := range batches {
		if verdicts[i] != "" {
			t.Errorf("%s\n%.600s", verdicts[i], batch)
		}
	}
	for i, batch := range wrong {
		if verdicts[len(batches)+i] == "" {
			t.Errorf("the parser accepts %s", batch)
		}
	}
	t.Logf("%d batches", len(batches))

	parsed := strings.Join(batches, "\n")
	for fragment, position := range sqlInSource(t) {
		if !strings.Contains(parsed, fragment) {
			t.Errorf("%s: no batch has %q, so add a case to allBatches", position, fragment)
		}
	}
}

// allBatches returns what the sink sends to the scripted driver, and what it writes for a person to run.
func allBatches(t *testing.T) []string {
	seen := map[string]bool{sessionSettings: true}
	prepared = func(batch string) {
		if !strings.HasPrefix(batch, "INSERTBULK") { // the driver reads this one, and writes its own SQL for it
			seen[batch] = true
		}
	}
	defer func() { prepared = nil }()
	for _, test := range []func(*testing.T){
		TestLoadingSQL, TestOrderingSQL, TestAlteringSQL, TestTheLockBudget, TestTheGrantsThatAreLacking, TestARowThatFailsTheCopyIsABadRow,
		TestAWideTableIsStagedInItsOwnTypes, TestWhatTheUserMayNotSeeIsNotMissing,
		TestOnlyBadRowsAreRefusedWhenEachFaultEndsTheTransaction, sendStateSQL, sendOtherLoads, renderOtherDDL,
		TestRowsAreReadBackFromTheDriversValues, TestConversionSQL,
	} {
		t.Run("collecting", test)
	}
	altering, err := os.ReadFile("testdata/altering.sql")
	must(t, err)
	for line := range strings.Lines(string(altering)) {
		line = strings.TrimPrefix(line, "-- by hand: ")
		if !strings.HasPrefix(line, "--") && line != "nothing\n" {
			seen[line] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func sendStateSQL(t *testing.T) {
	s := idTable()
	clear(s.committed.state)
	s.rollBack()
	sink := s.subject(t).sink
	must(t, sink.Record(t.Context(), firstMark))
	must(t, sink.Record(t.Context(), state.Update{{Key: firstMark[0].Key, Version: 1, Value: []byte("2")}}))
	must(t, sink.Drop(t.Context(), tableT, time.Minute, state.Update{{Key: firstMark[0].Key, Version: 2}}))
	_, err := sink.HasRows(t.Context(), tableT)
	must(t, err)

	s.overrule = func(query string, args []driver.Value) []driver.Value {
		if len(args) == 0 {
			return []driver.Value{"[loader]", "[dwh]"}
		}
		return []driver.Value{args[0] == "dbo" || args[0] == "[dbo].[t]" && len(args) == 1}
	}
	lacks, err := lacksOf(t.Context(), s, sinks.Scope{Open: []schema.Name{{}}, AnySchema: true, Evolves: true})
	must(t, err)
	s.overrule = func(_ string, args []driver.Value) []driver.Value {
		if len(args) == 0 {
			return []driver.Value{"[loader]", "[dwh]"}
		}
		return []driver.Value{len(args) == 1}
	}
	onTables, err := lacksOf(t.Context(), s, sinks.Scope{Tables: []schema.Name{tableT}})
	must(t, err)
	for _, lack := range slices.Concat(lacks, onTables) {
		prepared(lack.Fix)
	}
}

// sendOtherLoads matches, orders and replaces by each type of column that has SQL of its own.
func sendOtherLoads(t *testing.T) {
	for _, c := range []struct {
		base          string
		size          int
		source, value string
	}{
		{"varchar", 9, "mssql:varchar(9)", `"é"`}, {"nchar", 4, "mssql:nchar(2)", `"a"`}, {"varbinary", 9, "mssql:varbinary(9)", `"AQ=="`},
		{"datetime", 8, "timestamp(0)", `"2026-01-01 00:00:00"`}, {"xml", -1, "xml", `"<a/>"`},
		{"image", 16, "bytea", `"AQ=="`},
		{"uniqueidentifier", 16, "uuid", `"ffffffff-ffff-ffff-ffff-ffffffffffff"`},
	} {
		s := newScript(catalogColumn("v", c.base, c.size, nil), catalogColumn("w", c.base, c.size, nil))
		s.grants = [][]driver.Value{{"R", "SELECT", "v", "readers"}}
		spec, row := "v "+c.source+"; w "+c.source, "["+c.value+","+c.value+"]"
		s.subject(t, "v").sift(sinks.Load{Version: "w"}, spec, row, "-"+row)
		s.subject(t).sift(sinks.Load{Match: []string{"v", "w"}}, spec, "-"+row)
		s.subject(t).sift(sinks.Load{ReplaceBy: []string{"v", "w"}}, spec, row, "[null, null]")
		s.subject(t).sift(sinks.Load{Rebuild: &sinks.Rebuild{Shadow: schema.Table{Name: tableT}, Retired: tableT}}, spec)
	}
}

// renderOtherDDL has a default of every type, and the kinds of index that the golden file lacks.
func renderOtherDDL(t *testing.T) {
	const defaults = `id int; b boolean!=true; i bigint=-1; n numeric(5,2)=1.5; f float8=-1e300; raw bytea="AQ=="; ` +
		`empty bytea=""; s text="it's \\\n"; d date="2026-01-01"; c time="23:59:59"; ts timestamp="2026-01-01 00:00:00"; ` +
		`at timestamptz="2026-01-01T00:00:00Z"; u uuid="ffffffff-ffff-ffff-ffff-ffffffffffff"; j json={"a":1}`
	const atConstraint, atIgnoresDuplicates, atFillFactor = 4, 7, 8
	s := idTable()
	s.indexes = [][]driver.Value{
		catalogKey(1, "a", "id", with{atKind: int64(1), atUnique: true, atIgnoresDuplicates: true, atFillFactor: int64(80)}),
		catalogKey(2, "b", "id", with{atConstraint: true, atUnique: true, atCompression: int64(1)}),
	}
	table, added := s.subject(t).plan(defaults)
	_, widened := s.subject(t).plan("id bigint")
	created := evolution.Decide(evolution.Input{
		Columns: source(defaults), Target: schema.Table{Name: tableT}, Policy: evolution.DefaultPolicy(), Dialect: Dialect(),
	})
	for _, statement := range slices.Concat(added.DDL(), widened.DDL(), created.DDL()) {
		prepared(statement.SQL)
	}
	prepared(dialect{}.Rename(table, "id", "it's"))
}

var (
	keyword    = regexp.MustCompile(`\b[A-Z_]{2,}\b`)
	formatVerb = regexp.MustCompile(`%(\[\d+\])?[a-z]`)
	// prose matches the messages that name SQL's words.
	prose = regexp.MustCompile(`SQL Server|URL|sqlserver://|GODEBUG|SHA-1|UTF-?\d|UTC|XML that|NULL in a|ROWGUIDCOL|cannot be read without|AT TIME ZONE`)
)

// sqlInSource finds the pieces of SQL among the package's string literals, so that a new one cannot go unparsed.
func sqlInSource(t *testing.T) map[string]token.Position {
	paths, err := filepath.Glob("*.go")
	must(t, err)
	files, fragments := token.NewFileSet(), map[string]token.Position{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		must(t, err)
		for node := range ast.Preorder(file) {
			literal, ok := node.(*ast.BasicLit)
			if !ok || literal.Kind != token.STRING || prose.MatchString(literal.Value) {
				continue
			}
			text, err := strconv.Unquote(literal.Value)
			must(t, err)
			for _, fragment := range formatVerb.Split(text, -1) {
				if keyword.MatchString(fragment) {
					fragments[fragment] = files.Position(literal.Pos())
				}
			}
		}
	}
	return fragments
}
