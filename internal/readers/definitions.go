package readers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
)

// Definition is a view of a target that records only the text of its views, and not what they read.
type Definition struct {
	View schema.Name
	Kind string
	SQL  string
	// Feeds is the table that a materialized view writes to, if that has a name of its own.
	Feeds string
}

// FromDefinitions is a Lister's result, worked out from the views' text. It may name a view too many, and never one too
// few: a view reads a column if it has the table's name as a word, and may read the column by MayRead. Any view that has
// such a view's name as a word reads it too.
func FromDefinitions(views []Definition, table schema.Name, columns []string) [][]Reader {
	all := make([][]Reader, len(columns))
	for i, column := range columns {
		var found []Definition
		add := func(reads func(sql string) bool) {
			for _, v := range views {
				if !slices.Contains(found, v) && reads(v.SQL) {
					found = append(found, v)
				}
			}
		}
		add(func(sql string) bool { return hasWord(sql, table.Table) && MayRead(sql, column) })
		for n := 0; n < len(found); n++ {
			add(func(sql string) bool {
				return hasWord(sql, found[n].View.Table) || (found[n].Feeds != "" && hasWord(sql, found[n].Feeds))
			})
			all[i] = append(all[i], Reader{Name: found[n].View.String(), Kind: found[n].Kind})
		}
	}
	return all
}

var (
	countOfRows = regexp.MustCompile(`(?i)\bcount\w*\s*\(\s*\*\s*\)`)
	// unnamedColumns matches the ways in which SQL reads columns without naming them.
	unnamedColumns = regexp.MustCompile(`(?i)\*|\bCOLUMNS\s*\(|\bNATURAL\b|\bTO_JSON\w*\s*\(`)
	wordCharacters = regexp.MustCompile(`[\pL\pN_]+`)
)

// MayRead reports whether a query of a table may read one of its columns.
func MayRead(sql, column string) bool {
	return hasWord(sql, column) || unnamedColumns.MatchString(countOfRows.ReplaceAllString(sql, ""))
}

// hasWord looks for each run of letters and digits in a name, since any other character may be escaped in the text.
func hasWord(sql, name string) bool {
	words := wordCharacters.FindAllString(strings.ToLower(sql), -1)
	for _, part := range wordCharacters.FindAllString(strings.ToLower(name), -1) {
		if !slices.Contains(words, part) {
			return false
		}
	}
	return true
}
