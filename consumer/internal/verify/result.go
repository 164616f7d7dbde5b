package verify

import (
	"fmt"
	"slices"
	"strings"
)

// These are the values of Result.Verdict.
const (
	Equal   = "equal"
	Differs = "differs"
	// PartlyChecked is for a table in which no difference was found, and some rows or columns could not be judged.
	PartlyChecked = "partly_checked"
	NotChecked    = "not_checked"
)

// These are the values of Example.Kind.
const missing, different, extra = "missing", "different", "extra"

// Result is what was found in one table. Only its Examples have keys or values.
type Result struct {
	Table    string `json:"table"`
	Pipeline string `json:"pipeline"`
	Verdict  string `json:"verdict"`
	// Rows counts those that the table has.
	Rows      int64 `json:"rows"`
	Missing   int64 `json:"missing"`
	Different int64 `json:"different"`
	Extra     int64 `json:"extra"`
	// Complete says that the topics account for every row. Otherwise one that they do not know is extra, and proves nothing.
	Complete bool `json:"complete"`
	// Unjudged counts the rows that may be right or wrong, as a whole or in some column.
	Unjudged int64 `json:"unjudged"`
	// DeadLetters counts the rows, and Skipped the records, that the table is known to lack.
	DeadLetters int64 `json:"dead_letters"`
	Skipped     int64 `json:"skipped"`
	// Columns counts the different rows by column.
	Columns  map[string]int64 `json:"columns"`
	Notes    []string         `json:"notes"`
	Examples []Example        `json:"examples,omitempty"`
}

// Example is one row that differs. In its maps, nil is NULL.
type Example struct {
	Kind string `json:"kind"`
	// Key is nil if the table has none.
	Key map[string]*string `json:"key,omitempty"`
	// Record is the row's last change, as TOPIC[PARTITION]@OFFSET, or "".
	Record string `json:"record,omitempty"`
	// Columns are those in which a different row differs.
	Columns  []string           `json:"columns,omitempty"`
	Expected map[string]*string `json:"expected,omitempty"`
	Found    map[string]*string `json:"found,omitempty"`

	doubled bool
}

// tally is what has been found in a table so far.
type tally struct {
	// obstacle is why the table cannot be checked at all, or "". partial says that some column is left out.
	obstacle string
	partial  bool
	notes    []string

	rows, deadLetters, skipped int64
	missing, different, extra  int64
	// These count the extra rows that prove nothing, and those that repeat a key. Neither is in extra.
	unproven, doubled int64
	unjudged          int64
	// keysMove says that some key has changes in several partitions.
	keysMove bool
	// These are by column.
	differentCells, unknownCells map[string]int64
	examples                     []Example
}

// note adds a sentence for a person, once. It never quotes a value.
func (t *tally) note(format string, args ...any) {
	const maxNotes = 50
	if text := fmt.Sprintf(format, args...); len(t.notes) < maxNotes && !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

// finding is some rows that are not as expected.
type finding struct {
	kind              string
	rows              int64
	unproven, doubled bool
	expected, stored  row
	last              *change // may be nil
}

func (t *table) count(f finding, options *Options) {
	var columns []int
	switch {
	case f.unproven:
		t.unproven += f.rows
		return
	case f.doubled:
		t.doubled += f.rows
	case f.kind == extra:
		t.extra += f.rows
	case f.kind == missing:
		t.missing += f.rows
	default:
		t.different += f.rows
		for _, i := range t.compared {
			if f.expected[i] != f.stored[i] && f.expected[i] != unknown {
				columns, t.differentCells = append(columns, i), counted(t.differentCells, t.columns[i].Name)
			}
		}
	}
	if len(t.examples) < options.Examples {
		t.examples = append(t.examples, t.example(f, columns, options.Values))
	}
}

func counted(counts map[string]int64, name string) map[string]int64 {
	if counts == nil {
		counts = map[string]int64{}
	}
	counts[name]++
	return counts
}

// countUnknownCells follows a row that is as expected, as far as its values are known.
func (t *table) countUnknownCells(expected row) {
	found := false
	for _, i := range t.compared {
		if expected != nil && expected[i] == unknown {
			found, t.unknownCells = true, counted(t.unknownCells, t.columns[i].Name)
		}
	}
	if found {
		t.unjudged++
	}
}

// example describes a finding. columns are those in which a different row differs.
func (t *table) example(f finding, columns []int, withValues bool) Example {
	e := Example{Kind: f.kind, Key: t.values(f.stored, t.key), doubled: f.doubled}
	if f.stored == nil {
		e.Key = t.values(f.last.cells, t.key)
	}
	if f.last != nil && f.last.kind != storedRow {
		l := t.lanes[f.last.lane]
		e.Record = fmt.Sprintf("%s[%d]@%d", l.Topic, l.Number, f.last.offset)
	}
	for _, i := range columns {
		e.Columns = append(e.Columns, t.columns[i].Name)
	}
	if f.kind != different {
		columns = t.compared
	}
	if withValues {
		e.Expected, e.Found = t.values(f.expected, columns), t.values(f.stored, columns)
	}
	return e
}

func (t *table) values(r row, columns []int) map[string]*string {
	if r == nil || len(columns) == 0 {
		return nil
	}
	all := map[string]*string{}
	for _, i := range columns {
		if r[i].isValue() {
			all[t.columns[i].Name] = new(string(r[i].text()))
		} else if r[i] == null {
			all[t.columns[i].Name] = nil
		}
	}
	return all
}

func (t *table) result() Result {
	r := Result{Table: t.name.String(), Pipeline: t.pipeline, Verdict: NotChecked, Columns: map[string]int64{}, Notes: []string{t.obstacle}}
	if t.obstacle != "" {
		return r
	}
	t.withdrawOvertaken()
	t.explainUnjudged()
	if t.missing > 0 && slices.ContainsFunc(t.lanes, func(l *lane) bool { return l.early }) {
		t.note("the topic has records from before the table began to load: the configuration may have been another then")
	}
	r.Rows, r.Missing, r.Different, r.Extra = t.rows, t.missing, t.different, t.extra+t.doubled+t.unproven
	r.Complete, r.Unjudged, r.DeadLetters, r.Skipped = t.complete, t.unjudged, t.deadLetters, t.skipped
	r.Notes, r.Examples = append([]string{}, t.notes...), t.examples
	if t.differentCells != nil {
		r.Columns = t.differentCells
	}
	switch {
	case t.missing+t.different+t.extra+t.doubled > 0:
		r.Verdict = Differs
	case t.partial || t.unjudged > 0 || !t.complete:
		r.Verdict = PartlyChecked
	default:
		r.Verdict = Equal
	}
	return r
}

// withdrawOvertaken takes back the findings of a table whose keys move between partitions, if one of those has lost
// records. A later change may be gone while an earlier one remains.
func (t *table) withdrawOvertaken() {
	found := t.missing + t.different + t.extra
	if !t.keysMove || !t.lacksRecords || found == 0 {
		return
	}
	t.unjudged, t.missing, t.different, t.extra, t.differentCells = t.unjudged+found, 0, 0, 0, nil
	t.examples = slices.DeleteFunc(t.examples, func(e Example) bool { return !e.doubled })
	t.note("%d rows are not as the remaining records say, but keys have moved between partitions, "+
		"and later changes may be gone", found)
}

func (t *table) explainUnjudged() {
	var columns []string
	for _, c := range t.columns {
		if t.unknownCells[c.Name] > 0 {
			columns = append(columns, c.Name)
		}
	}
	if len(columns) > 0 {
		t.note("the topic does not tell every row's value in %s", strings.Join(columns, ", "))
	} else if t.unjudged > 0 && len(t.lanes) > 1 {
		t.note("some rows depend on the order in which the partitions loaded, or on records that cannot be followed")
	} else if t.unjudged > 0 {
		t.note("some rows depend on records of which it is not known whether, or when, they loaded")
	}
	if t.unproven > 0 {
		t.note("%d of the extra rows prove nothing, since the topic does not account for every row", t.unproven)
	}
}
