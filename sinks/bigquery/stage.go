package bigquery

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// A staging table has the columns c0, c1 and so on, one for each of the target's, and then these. So all the stages of
// a load, and the table's backlog, have one schema whatever columns their rows name.
var stageFields = bq.Schema{
	{Name: "absent", Type: bq.StringFieldType},   // has a 1 as its nth character where the nth cell is absent
	{Name: "place", Type: bq.IntegerFieldType},   // gives the order of the rows
	{Name: "deletes", Type: bq.BooleanFieldType}, // marks a delete
	{Name: "loses", Type: bq.BooleanFieldType},   // marks a change that lost against a remembered delete or truncate
	// A row that has a note is no change, but a rows.Note with this position, and with copies as its Owed. They share
	// the rows' load job. A delete without a key removes so many copies of the row that has this position.
	{Name: "note", Type: bq.StringFieldType},
	{Name: "position", Type: bq.StringFieldType},
	{Name: "copies", Type: bq.IntegerFieldType},
}

// stage is a staging table. Quotas are counted by a table's name, so each stage has a new name.
type stage struct {
	name     schema.Name
	fields   bq.Schema
	loads    int
	hasNotes bool
	unsent   []byte // lines that the next load job takes
}

// rowsOf returns the SQL for the changes in some stages, as a table or a subquery.
func rowsOf(stages ...*stage) string {
	if len(stages) == 1 && !stages[0].hasNotes {
		return quoteTable(stages[0].name)
	}
	selects := make([]string, len(stages))
	for i, s := range stages {
		selects[i] = "SELECT * FROM " + quoteTable(s.name) + " WHERE note IS NULL"
	}
	return "(" + strings.Join(selects, " UNION ALL ") + ")"
}

// stagedColumn is a stage's column, and what the SQL must know of its cells.
type stagedColumn struct {
	number  int
	target  schema.Column
	field   *bq.FieldSchema // the target's
	written bool            // Some part names it.
	sparse  bool            // Some cell is absent, or some part does not name it.
	hasNull bool
	folded  bool // It is a column of a fold's result, which has a flag of its own for an absent cell.
}

func (c *stagedColumn) name() string     { return "c" + strconv.Itoa(c.number) }
func (c *stagedColumn) flagName() string { return "a" + strconv.Itoa(c.number) }

// stagedColumns are the columns of a stage, or some of them.
type stagedColumns []*stagedColumn

func columnsFor(table schema.Table) (columns stagedColumns) {
	for n, target := range table.Columns {
		columns = append(columns, &stagedColumn{number: n, target: target, field: fieldOf(target)})
	}
	return columns
}

// column returns the one for a column of the target, or nil.
func (all stagedColumns) column(name string) *stagedColumn {
	for _, c := range all {
		if c.target.Name == name {
			return c
		}
	}
	return nil
}

func (all stagedColumns) named(names []string) (columns stagedColumns) {
	for _, name := range names {
		columns = append(columns, all.column(name))
	}
	return columns
}

func (all stagedColumns) where(keep func(*stagedColumn) bool) stagedColumns {
	return slices.DeleteFunc(slices.Clone(all), func(c *stagedColumn) bool { return !keep(c) })
}

func (all stagedColumns) written() stagedColumns {
	return all.where(func(c *stagedColumn) bool { return c.written })
}

// schema returns a stage's fields. They have the target's types, with a record's fields in the target's order, but no
// constraint that could refuse or round a value.
func (all stagedColumns) schema() (fields bq.Schema) {
	for _, c := range all {
		f := mapFields(c.field, func(f *bq.FieldSchema) {
			*f = bq.FieldSchema{
				Name:             f.Name,
				Type:             f.Type,
				Repeated:         f.Repeated,
				Schema:           f.Schema,
				Collation:        f.Collation,
				RangeElementType: f.RangeElementType,
			}
		})
		f.Name = c.name()
		fields = append(fields, f)
	}
	return append(fields, stageFields...)
}

// lineWriter writes the rows of one part as lines of JSON, and notes in the columns what the SQL must know of them.
type lineWriter struct {
	cells   []cellWriter
	unnamed []byte // the field absent of a row that has all the part's cells
	absent  []byte
}

type cellWriter struct {
	column *stagedColumn
	vector *schema.Vector
	member []byte
	encode encoder
}

// newLineWriter takes the names of the columns by which rows are matched.
func newLineWriter(columns stagedColumns, sieve *rows.Sieve, matched []string) *lineWriter {
	w := &lineWriter{unnamed: bytes.Repeat([]byte{'1'}, len(columns))}
	for n, target := range sieve.Targets {
		c, v := columns.column(target.Name), sieve.Batch.Vectors[n]
		c.written, w.unnamed[c.number] = true, '0'
		encode := encoderOf(v.Type(), target.Type, slices.Contains(matched, target.Name))
		w.cells = append(w.cells, cellWriter{c, v, memberName(c.name()), encode})
	}
	for _, c := range columns {
		if w.unnamed[c.number] == '1' {
			c.sparse, c.hasNull = true, true
		}
	}
	return w
}

// open appends a row's cells and its place. The caller may add further members, and then calls closeLine.
func (w *lineWriter) open(out []byte, row, place int) []byte {
	out, w.absent = append(out, '{'), append(w.absent[:0], w.unnamed...)
	for _, cell := range w.cells {
		if cell.vector.Absent(row) {
			cell.column.sparse, w.absent[cell.column.number] = true, '1'
		}
		if cell.vector.Null(row) {
			cell.column.hasNull = true
		} else {
			out = cell.encode(append(separate(out), cell.member...), cell.vector, row)
		}
	}
	out = append(append(separate(out), `"absent":"`...), bytes.TrimRight(w.absent, "0")...)
	return strconv.AppendInt(append(out, `","place":`...), int64(place), 10)
}

func appendKind(out []byte, deletes, loses bool) []byte {
	out = strconv.AppendBool(append(out, `,"deletes":`...), deletes)
	return strconv.AppendBool(append(out, `,"loses":`...), loses)
}

func appendCopies(out []byte, position string, copies int) []byte {
	out = appendString(append(out, `,"position":`...), []byte(position))
	return strconv.AppendInt(append(out, `,"copies":`...), int64(copies), 10)
}

func closeLine(out []byte) []byte { return append(out, "}\n"...) }

func appendNote(out []byte, n rows.Note) []byte {
	return closeLine(appendCopies(appendString(append(out, `{"note":`...), []byte(n.Key)), n.Position, n.Owed))
}
