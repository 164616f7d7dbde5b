package gauntlet

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// generatedPrefix starts the name of the column that takes a changed type's values, under the answer new_column.
const generatedPrefix = "__dpone__nc__"

// readRows returns a table's rows as sorted lines, which are the same for the same values in any database. It leaves
// out columns that the source does not have.
func readRows(ctx context.Context, db *sql.DB, t *table) (lines []string, err error) {
	rows, err := db.QueryContext(ctx, "SELECT * FROM "+t.name)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, fields := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		fields[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		var cells []string
		for _, c := range t.allColumns() {
			at := slices.Index(names, generatedPrefix+c.name)
			if at < 0 {
				at = slices.Index(names, c.name)
			}
			if at < 0 {
				return nil, fmt.Errorf("there is no column %s", c.name)
			}
			cells = append(cells, c.name+"="+canonical(values[at], c.kind))
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	slices.Sort(lines)
	return lines, rows.Err()
}

func (t *table) allColumns() []column {
	return append([]column{{name: "id"}, {name: "shop"}, {name: "edits"}}, t.columns...)
}

func canonical(value any, k *kind) string {
	pointee := reflect.Indirect(reflect.ValueOf(value))
	if !pointee.IsValid() {
		return "NULL"
	}
	plainText := fmt.Sprint(pointee.Interface())
	switch value := pointee.Interface().(type) {
	case time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	case []byte:
		plainText = string(value)
		if k == boolean { // MySQL's bit(1)
			plainText = fmt.Sprint(value[0] == 1)
		}
	}
	var parsed any
	switch {
	case (k == numeric || k == price) && strings.Contains(plainText, "."):
		plainText = strings.TrimSuffix(strings.TrimRight(plainText, "0"), ".")
	case k == document && json.Unmarshal([]byte(plainText), &parsed) == nil:
		sorted, _ := json.Marshal(parsed) // What was parsed can be written.
		plainText = string(sorted)
	}
	return "'" + plainText + "'"
}

// difference says how a replica's rows are not the source's, or returns "".
func difference(want, got []string) string {
	var missing []string
	extra := slices.Clone(got)
	for _, row := range want {
		if at := slices.Index(extra, row); at >= 0 {
			extra = slices.Delete(extra, at, at+1)
		} else {
			missing = append(missing, row)
		}
	}
	if len(missing)+len(extra) == 0 {
		return ""
	}
	sample := func(rows []string) (text string) {
		for _, row := range rows[:min(len(rows), 3)] {
			text += fmt.Sprintf("\n\t%.400s", row)
		}
		return text
	}
	return fmt.Sprintf("%d of the source's %d rows are not in it:%s\nand %d of its rows are not in the source:%s",
		len(missing), len(want), sample(missing), len(extra), sample(extra))
}
