package bigquery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// A table's notes are in a table of their own. A load only appends to it, since a MERGE would be billed for all of it.
// A note's position never falls, so the current note of a key has the greatest position and, among those, the greatest
// serial number. The others go when notes are next forgotten.
var notesSchema = bq.Schema{
	{Name: "note", Type: bq.StringFieldType}, {Name: "position", Type: bq.StringFieldType},
	{Name: "owed", Type: bq.IntegerFieldType}, {Name: "serial", Type: bq.IntegerFieldType},
}

const newestFirst = "ROW_NUMBER() OVER (PARTITION BY n.note ORDER BY n.position DESC, n.serial DESC)"

// notebook is one load's view of a table's notes.
type notebook struct {
	sink   *sink
	table  schema.Name // the target
	name   schema.Name
	exists bool
	// serial is the memo's Serial from before the first read. If it has changed, another load has come in between.
	serial  int64
	changed bool // The load has staged notes.
}

func (s *sink) notebookOf(table schema.Name) *notebook {
	return &notebook{sink: s, table: table, name: s.ownTableFor("notes", table)}
}

// open must come before recall.
func (n *notebook) open(ctx context.Context) error {
	h, err := n.sink.journal.Rest(ctx, n.table)
	if err != nil {
		return err
	}
	kept, err := memoOf(h)
	if err != nil {
		return err
	}
	found, err := n.sink.metadata(ctx, n.name)
	n.serial, n.exists = kept.Serial, found != nil
	return err
}

func recallSQL(notes schema.Name, condition string) string {
	return "SELECT n.note, n.position, n.owed FROM " + quoteTable(notes) + " AS n WHERE n.position >= @since" + condition +
		" QUALIFY " + newestFirst + " = 1"
}

const amongKeys = " AND n.note IN UNNEST(SPLIT(@keys, ','))"

// recall is a rows.Recall.
func (n *notebook) recall(ctx context.Context, since string, keys []string, limit int) (notes []rows.Note, err error) {
	const maxKeys = 200_000 // This keeps a request below its 10 MB.
	if !n.exists {
		return nil, nil
	}
	from := bq.QueryParameter{Name: "since", Value: since}
	var found [][]bq.Value
	if keys == nil {
		sql := recallSQL(n.name, "")
		if limit > 0 {
			sql += fmt.Sprint(" LIMIT ", limit)
		}
		found, err = n.sink.read(ctx, sql, from)
	}
	for some := range slices.Chunk(keys, maxKeys) {
		more, err := n.sink.read(ctx, recallSQL(n.name, amongKeys), from,
			bq.QueryParameter{Name: "keys", Value: strings.Join(some, ",")})
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	for _, row := range found {
		key, _ := row[0].(string)
		at, _ := row[1].(string)
		owed, _ := row[2].(int64)
		notes = append(notes, rows.Note{Key: key, Position: at, Owed: int(owed)})
	}
	return notes, err
}

// stageNotes adds the load's new notes to its last stage.
func (w *loader) stageNotes(ctx context.Context) error {
	changed, err := w.memory.Changed()
	if err != nil || len(changed) == 0 {
		return err
	}
	into := w.openStage()
	into.hasNotes, w.notes.changed = true, true
	for _, note := range changed {
		into.unsent = appendNote(into.unsent, note)
	}
	if w.notes.exists {
		return nil
	}
	// The clustering lets a load that is not behind skip all but the latest notes.
	table := &bq.TableMetadata{Schema: notesSchema, Clustering: &bq.Clustering{Fields: []string{"position"}}}
	return w.sink.createInState(ctx, w.notes.name, table)
}

// writeNotes adds the statements that forget notes, and that store the staged ones.
func (w *loader) writeNotes(c *script, serial int64) {
	notes := quoteTable(w.notes.name)
	switch {
	case w.Forget == nil || !w.notes.exists:
	case w.Forget.All:
		c.add("TRUNCATE TABLE " + notes)
	default:
		c.add(fmt.Sprintf("MERGE %[1]s AS t USING (SELECT * FROM %[1]s AS n WHERE TRUE QUALIFY %[2]s = 1) AS s "+
			"ON t.note = s.note\nWHEN MATCHED AND (t.serial != s.serial OR %[3]s) THEN DELETE",
			notes, newestFirst, orderSQL.Forgotten("s.position", *w.Forget)))
	}
	if w.notes.changed {
		c.add(fmt.Sprintf("INSERT INTO %s (note, position, owed, serial) SELECT s.note, s.position, s.copies, %d "+
			"FROM %s AS s WHERE s.note IS NOT NULL", notes, serial, quoteTable(w.stages[len(w.stages)-1].name)))
	}
}

// forgetFormerTable returns the step that drops the notes of a table which is to be created anew, if it has any.
func (s *sink) forgetFormerTable(ctx context.Context, seen schema.Table) ([]step, error) {
	if seen.Exists {
		return nil, nil
	}
	notes := s.notebookOf(seen.Name).name
	if found, err := s.metadata(ctx, notes); found == nil {
		return nil, err
	}
	return []step{{SQL: dropTable(notes)}}, nil
}
