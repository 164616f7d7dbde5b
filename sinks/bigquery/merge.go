package bigquery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// mergeRule is the fields of a sinks.Load that say how a change is applied. A backlog stores it.
type mergeRule struct {
	Key     []string `json:"key"`
	Version string   `json:"version,omitempty"`
	// VersionIsNumber says that the versions are numbers which the table keeps as text.
	VersionIsNumber bool     `json:"version_is_number,omitempty"`
	OnDelete        []string `json:"on_delete,omitempty"`
	Position        string   `json:"position,omitempty"`
}

func (r mergeRule) soft() bool { return len(r.OnDelete) > 0 }

func (r mergeRule) equal(other mergeRule) bool {
	return slices.Equal(r.Key, other.Key) && slices.Equal(r.OnDelete, other.OnDelete) &&
		r.Version == other.Version && r.VersionIsNumber == other.VersionIsNumber && r.Position == other.Position
}

var orderSQL = rows.OrderSQL{Substring: "SUBSTR", Concat: "CONCAT(%s, %s)"}

// merge applies all the changes in one MERGE, since each statement is billed for the table.
func (ch *changes) merge(c *script) {
	key := ch.columns.named(ch.rule.Key)
	bounds := ch.bounds(c, key)
	source, actions := ch, (*changes).actions
	if ch.repeats {
		c.functions = []string{foldFunction}
		source, actions = ch.fold(bounds), (*changes).foldedActions
	}
	c.add("MERGE " + ch.target() + " USING " + source.from() + " ON " + sameKey(key) + bounds + actions(source))
}

// versions returns the SQL for a change's version and for the stored one, in a form that compares as versions do.
func (ch *changes) versions() (incoming, existing string) {
	incoming, existing = ch.columns.column(ch.rule.Version).value(), stored(ch.rule.Version)
	if ch.rule.VersionIsNumber {
		return "SAFE_CAST(" + incoming + " AS BIGNUMERIC)", "SAFE_CAST(" + existing + " AS BIGNUMERIC)"
	}
	return incoming, existing
}

// values returns the columns that an upsert of a stored row writes.
func (ch *changes) values() stagedColumns {
	return ch.columns.where(func(c *stagedColumn) bool { return c.written && !slices.Contains(ch.rule.Key, c.target.Name) })
}

func assignment(column, value string) string { return stored(column) + " = " + value }

// updated returns the assignment of a cell to a stored row, which keeps its value if the cell is absent.
func (c *stagedColumn) updated() string {
	return assignment(c.target.Name, c.or(stored(c.target.Name)))
}

func when(match string, conditions []string, action string) string {
	return "\nWHEN " + strings.Join(append([]string{match}, conditions...), " AND ") + " THEN " + action
}

func (ch *changes) insertWhen(conditions ...string) string {
	columns := ch.columns.written()
	return when("NOT MATCHED", conditions, fmt.Sprintf("INSERT (%s) VALUES (%s)",
		list(columns, ", ", (*stagedColumn).targetName), list(columns, ", ", (*stagedColumn).inserted)))
}

// actions returns the WHEN clauses for changes of which no two have the same key.
func (ch *changes) actions() (clauses string) {
	var wins, inserts []string
	update := (*stagedColumn).updated
	if column := ch.rule.Position; column != "" {
		at := ch.columns.column(column).value()
		clauses = when("MATCHED", []string{ch.losesSQL()},
			"UPDATE SET "+assignment(column, orderSQL.Lost(at, stored(column))))
		inserts = []string{"NOT s.loses"}
		update = func(c *stagedColumn) string {
			if c.target.Name == column {
				return assignment(column, orderSQL.Won(at, stored(column)))
			}
			return c.updated()
		}
	} else if ch.rule.Version != "" {
		incoming, existing := ch.versions()
		wins = []string{fmt.Sprintf("IFNULL(%s >= %s, TRUE)", incoming, existing)}
	}
	if ch.deletes {
		clauses += when("MATCHED", append([]string{"s.deletes"}, wins...), ch.removal(update))
		wins, inserts = append(wins, "NOT s.deletes"), append(inserts, "NOT s.deletes")
	}
	if values := ch.values(); len(values) > 0 {
		clauses += when("MATCHED", wins, "UPDATE SET "+list(values, ", ", update))
	}
	return clauses + ch.insertWhen(inserts...)
}

// losesSQL returns the condition that a change with a position loses against the stored row, or against a note.
func (ch *changes) losesSQL() string {
	wins := orderSQL.Wins(ch.columns.column(ch.rule.Position).value(), stored(ch.rule.Position))
	if ch.rule.Version != "" {
		incoming, existing := ch.versions()
		wins = fmt.Sprintf("IFNULL(IF(%[1]s = %[2]s, NULL, %[1]s > %[2]s), %[3]s)", incoming, existing, wins)
	}
	return "(s.loses OR NOT " + wins + ")"
}

// removal returns what a delete does to the stored row.
func (ch *changes) removal(update func(*stagedColumn) string) string {
	if !ch.rule.soft() {
		return "DELETE"
	}
	action := "UPDATE SET " + list(ch.columns.where(func(c *stagedColumn) bool {
		return slices.Contains(ch.rule.OnDelete, c.target.Name) || c.target.Name == ch.rule.Position
	}), ", ", update)
	if version := ch.rule.Version; version != "" {
		action += ", " + assignment(version, "COALESCE("+ch.columns.column(version).value()+", "+stored(version)+")")
	}
	return action
}

// foldedActions returns the WHEN clauses for the result of fold.
func (ch *changes) foldedActions() (clauses string) {
	if ch.deletes && !ch.rule.soft() {
		clauses = when("MATCHED", []string{"s.gone"}, "DELETE")
		if fresh := ch.freshValues(); len(fresh) > 0 {
			clauses += when("MATCHED", []string{"s.anew"}, "UPDATE SET "+strings.Join(fresh, ", "))
		}
	}
	if values := ch.values(); len(values) > 0 {
		clauses += when("MATCHED", []string{"s.writes"}, "UPDATE SET "+list(values, ", ", (*stagedColumn).updated))
	}
	if column := ch.rule.Position; column != "" {
		clauses += when("MATCHED", nil, "UPDATE SET "+ch.columns.column(column).updated())
	}
	return clauses + ch.insertWhen("s.writes")
}

// fresh returns the SQL for a column of a new row.
func (ch *changes) fresh(column schema.Column) string {
	if c := ch.columns.column(column.Name); c != nil && c.written {
		return c.inserted()
	}
	return cmp.Or(fieldOf(column).DefaultValueExpression, "NULL")
}

// freshValues returns the assignments that make a stored row what a delete and an insert would have left.
func (ch *changes) freshValues() (assignments []string) {
	for _, column := range ch.table.Columns {
		if !slices.Contains(ch.rule.Key, column.Name) {
			assignments = append(assignments, assignment(column.Name, ch.fresh(column)))
		}
	}
	return assignments
}

// previewSQL selects some columns of the table as a merge of the changes would leave it.
func (ch *changes) previewSQL(columns []schema.Column) string {
	folded := ch.fold("")
	values := make([]string, len(columns))
	for i, column := range columns {
		var update string
		if c := folded.columns.column(column.Name); c != nil && column.Name == ch.rule.Position {
			update = " WHEN NOT s.anew THEN " + c.value()
		} else if c != nil {
			update = " WHEN s.writes THEN " + c.or(c.stored())
		}
		values[i] = fmt.Sprintf("CASE WHEN s.anew THEN %s%s ELSE %s END AS c%d", folded.fresh(column), update, stored(column.Name), i)
	}
	return fmt.Sprintf("%s;\nSELECT %s FROM %s FULL JOIN %s ON %s WHERE NOT IFNULL(s.gone, FALSE)", foldFunction,
		strings.Join(values, ", "), ch.target(), folded.from(), sameKey(folded.columns.named(ch.rule.Key)))
}
