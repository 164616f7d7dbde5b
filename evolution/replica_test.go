package evolution_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/bigquery"
	"github.com/driftgate/driftgate/sinks/clickhouse"
	"github.com/driftgate/driftgate/sinks/kafka"
	"github.com/driftgate/driftgate/sinks/mssql"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/sqlite"
)

// planStream plans each of a change stream's schemas against the table that those before it have left, and returns the
// last plan. A schema is written as columns reads it, and its defaults are literals.
func planStream(t *testing.T, dialect evolution.Dialect, adjust func(*evolution.Input), schemas ...string) (plan evolution.Plan) {
	t.Helper()
	plan.After.Name = schema.Name{Schema: "s", Table: "t"}
	for n, spec := range schemas {
		in := input(spec, "")
		in.Dialect, in.Key, in.Target, in.Policy.OnRemovedColumn = dialect, []string{"id"}, plan.After, evolution.Ignore
		in.Replica = &evolution.Replica{At: fmt.Sprint(n + 1), Declared: map[string]evolution.Declaration{}}
		if n > 0 {
			stored, err := json.Marshal(plan.History)
			if err != nil || json.Unmarshal(stored, &in.History) != nil {
				t.Fatalf("the history cannot be stored: %v", err)
			}
			in.Replica.Previous = fmt.Sprint(n)
		}
		for i, c := range in.Columns {
			if c.Filled {
				in.Replica.Declared[c.Name] = evolution.Declaration{Backfill: evolution.Backfill{Value: c.Default}}
			}
			in.Columns[i].Default, in.Columns[i].Filled, in.Columns[i].Defaulted = nil, false, c.Filled
		}
		if adjust != nil && n == len(schemas)-1 {
			adjust(&in)
		}
		plan = evolution.Decide(in)
	}
	return plan
}

func doubtIDs(plan evolution.Plan) string {
	var ids []string
	for _, d := range plan.Doubts {
		ids = append(ids, d.ID)
	}
	return strings.Join(ids, " ")
}

func TestEachDialectAddsAReturningColumnWithItsDefault(t *testing.T) {
	for _, c := range []struct {
		dialect      evolution.Dialect
		ddl, doubted string
	}{
		{dialect: postgres.Dialect(), ddl: `ALTER TABLE "s"."t" RENAME COLUMN "n" TO "__dpone__old__n"; ` +
			`ALTER TABLE "s"."t" ADD COLUMN "n" bigint DEFAULT '7'`},
		{dialect: sqlite.Dialect(), ddl: `ALTER TABLE "t" RENAME COLUMN "n" TO "__dpone__old__n"; ` +
			`ALTER TABLE "t" ADD COLUMN "n" BIGINT DEFAULT 7`},
		{dialect: mssql.Dialect(), ddl: `EXEC sp_rename N'[s].[t].[n]', N'__dpone__old__n', 'COLUMN'; ` +
			`ALTER TABLE [s].[t] ADD [n] bigint NULL DEFAULT '7' WITH VALUES`},
		{dialect: clickhouse.Dialect(), ddl: "ALTER TABLE `s`.`t` RENAME COLUMN `n` TO `__dpone__old__n`; " +
			"ALTER TABLE `s`.`t` ADD COLUMN `n` Nullable(Int64) DEFAULT CAST('7', 'Int64')"},
		{dialect: bigquery.Dialect(), ddl: "ALTER TABLE `s`.`t` RENAME COLUMN `n` TO `__dpone__old__n`; " +
			"ALTER TABLE `s`.`t` ADD COLUMN IF NOT EXISTS `n` INT64; ALTER TABLE `s`.`t` ALTER COLUMN `n` SET DEFAULT 7; " +
			"UPDATE `s`.`t` AS t SET t.`n` = 7 WHERE t.`n` IS NULL"},
		{dialect: kafka.Dialect(), doubted: "returned:n"},
	} {
		plan := planStream(t, c.dialect, nil, "id int!; n bigint", "id int!", "id int!; n bigint!=7")
		ddl := strings.Join(evolution.SQL(plan.DDL()), "; ")
		if ddl != c.ddl || doubtIDs(plan) != c.doubted || plan.Breaking() {
			t.Errorf("%s: the plan is %q, with the doubts %q and the DDL\n%s", c.dialect.Name(), summary(plan), doubtIDs(plan), ddl)
		}
	}
}

func TestWhatAReplicasPlanDoubts(t *testing.T) {
	const narrow, wide = "id int!", "id int!; memo text"
	view := func(in *evolution.Input) { in.Target.Columns[1].Views = []string{"v"} }
	addedByHand := func(in *evolution.Input) { in.Target.Columns = columns(wide, in.Dialect.ParseColumn) }
	previousRelease := func(in *evolution.Input) {
		in.History.Dropped, in.History.Columns[0].Lineage = nil, nil
	}
	for name, c := range map[string]struct {
		schemas          []string
		adjust           func(*evolution.Input)
		changes, doubted string
	}{
		"a key that gains a column": {
			[]string{wide, wide}, func(in *evolution.Input) {
				in.History.Key, in.Key, in.Target.Unique = []string{"id"}, []string{"id", "memo"}, [][]string{{"id", "memo"}}
			}, "", "key:memo",
		},
		"a column with no default": {[]string{narrow, wide}, nil, "add_column:memo*", ""},
		"a dropped column":         {[]string{wide, narrow}, nil, "drop_column:memo", ""},
		"a wider type":             {[]string{"id int!; n int", "id int!; n decimal(30,2)"}, nil, "type_widen:n*", ""},
		"a likely rename":          {[]string{wide, "id int!; note text"}, nil, "add_column:note* drop_column:memo", "rename:note"},
		"a rounded decimal": {
			[]string{"id int!; n decimal(9,4)", "id int!; n decimal(9,2)"}, adjustments["keep"], "type_change:n!", "type:n",
		},
		"text that becomes JSON": {[]string{wide, "id int!; memo json"}, nil, "", "type:memo"},
		"a generated column": {
			[]string{wide, "id int!; memo date"}, adjustments["new_column"], "add_generated_column:memo*", "type:memo",
		},
		"a return with another type": {
			[]string{wide, narrow, "id int!; memo date"}, nil, "returned_column:memo* add_column:memo*", "",
		},
		"a return under a view":          {[]string{wide, narrow, wide}, view, "", "returned:memo"},
		"a return with no DDL allowed":   {[]string{wide, narrow, wide}, adjustments["disabled"], "", "returned:memo"},
		"a return after an upgrade":      {[]string{wide, narrow, wide}, previousRelease, "", "returned:memo"},
		"a column that a person added":   {[]string{narrow, wide}, addedByHand, "", ""},
		"the same, without its default":  {[]string{narrow, wide + `="x"`}, addedByHand, "", "default:memo"},
		"a target that cannot fill rows": {[]string{narrow, wide + `="x"`}, func(in *evolution.Input) { in.Dialect = kafka.Dialect() }, "add_column:memo*", "default:memo"},
		"a column that is no longer excluded": {
			[]string{narrow, wide + `="x"`}, func(in *evolution.Input) { in.Replica.SameSchema = true }, "add_column:memo*", "unloaded:memo",
		},
	} {
		plan := planStream(t, postgres.Dialect(), c.adjust, c.schemas...)
		if summary(plan) != c.changes || doubtIDs(plan) != c.doubted {
			t.Errorf("%s: the plan is %q with the doubts %q, want %q and %q", name, summary(plan), doubtIDs(plan), c.changes, c.doubted)
		}
	}
}

func TestAnEnumThatLosesAValueIsDoubted(t *testing.T) {
	for labels, want := range map[string]string{"sad,glad,calm": "", "sad,happy": "labels:mood"} {
		plan := planStream(t, postgres.Dialect(), func(in *evolution.Input) {
			in.History.Columns[1].Lineage.Labels = []string{"sad", "glad"}
			in.Replica.Declared["mood"] = evolution.Declaration{Labels: strings.Split(labels, ",")}
		}, "id int!; mood text", "id int!; mood text")
		if doubtIDs(plan) != want {
			t.Errorf("with %s the doubts are %q, want %q", labels, doubtIDs(plan), want)
		}
	}
}

func TestFormerValuesAreNeverOverwritten(t *testing.T) {
	const narrow, wide = "id int!", "id int!; memo text"
	var names []string
	for _, c := range planStream(t, postgres.Dialect(), nil, wide, narrow, wide, narrow, wide).After.Columns {
		names = append(names, c.Name)
	}
	if got, want := strings.Join(names, " "), "id __dpone__old__memo __dpone__old__memo__2 memo"; got != want {
		t.Errorf("the table has %s, want %s", got, want)
	}
}
