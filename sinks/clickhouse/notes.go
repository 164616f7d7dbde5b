package clickhouse

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/rows"
	"github.com/driftgate/driftgate/sinks/state"
)

// notesTable has the remembered positions of all tables, in the state's database. Each table's are one partition. They
// carry the table's uuid, so that a later table of the same name starts without any.
const notesTable = "positions"

// notesDefinition follows the name of the notes' table, and of a scratch table whose partition is moved there.
const notesDefinition = " (target String, uuid String, key String, position String, owed Int64, stamp Int64, " +
	"INDEX by_position position TYPE minmax GRANULARITY 1) " +
	"ENGINE = ReplacingMergeTree(stamp) PARTITION BY target ORDER BY (uuid, key) SETTINGS old_parts_lifetime = 10"

func (x *loading) notes() string { return quoteTable(x.scratchTable(notesTable)) }

// notesPartition returns the value of target for the load's table, as a literal.
func (x *loading) notesPartition() string { return text(state.TableID(x.live.Name)) }

// ownNotes returns the condition that selects the notes of the load's table.
func (x *loading) ownNotes() string {
	return "target = " + x.notesPartition() + " AND uuid = " + text(x.live.uuid)
}

func (x *loading) createNotes(ctx context.Context) error {
	return x.server.exec(ctx, "CREATE TABLE IF NOT EXISTS "+x.notes()+notesDefinition)
}

// recall is the load's rows.Recall. A note's position never falls, so the filter cannot hide a key's newest row behind
// an older one. That makes FINAL needless, and lets the index skip the parts that have only old notes.
func (x *loading) recall(ctx context.Context, since string, keys []string, limit int) (notes []rows.Note, err error) {
	x.stage.dependsOnTarget = true
	query := "SELECT key, argMax(position, stamp), argMax(owed, stamp) FROM " + x.notes() +
		" WHERE " + x.ownNotes() + " AND position >= " + text(since)
	if keys != nil {
		query += " AND key IN (SELECT key FROM " + sentTable + ")"
		ctx, err = withValues(ctx, []string{"key String"}, len(keys), func(i int) []any { return []any{keys[i]} })
		if err != nil {
			return nil, err
		}
	}
	query += " GROUP BY key"
	if limit > 0 {
		query += fmt.Sprint(" LIMIT ", limit)
	}
	var n rows.Note
	var owed int64
	err = x.server.each(ctx, query, func() {
		n.Owed = int(owed)
		notes = append(notes, n)
	}, &n.Key, &n.Position, &owed)
	if isMissing(err) {
		return nil, x.createNotes(ctx)
	}
	return notes, err
}

// prepareNotes puts the load's notes into a scratch table, and adds the step that stores them to w.
func (x *loading) prepareNotes(ctx context.Context, w *work) error {
	l, uuid := x.stage.load, x.live.uuid
	if w.Exchange != nil {
		uuid = w.Exchange.UUID
	}
	changed, err := x.stage.memory.Changed()
	rewrites := l.Forget != nil || (l.Position != "" && w.Exchange != nil)
	if err != nil || (len(changed) == 0 && !rewrites) {
		return err
	}
	x.stage.dependsOnTarget = true
	scratch, err := x.create(ctx, func(name schema.Name) string { return "CREATE TABLE " + quoteTable(name) + notesDefinition })
	if err != nil {
		return err
	}
	insert := "INSERT INTO " + quoteTable(scratch) + " SELECT " + x.notesPartition() + ", " + text(uuid) + ", "
	action := "ATTACH"
	if rewrites {
		action = "REPLACE"
		if err := x.copyKeptNotes(ctx, insert); err != nil {
			return err
		}
	}
	w.First = append(w.First, firstStep{
		From: scratch.Table,
		SQL:  fmt.Sprintf("ALTER TABLE %s %s PARTITION %s FROM %s", x.notes(), action, x.notesPartition(), quoteTable(scratch)),
	})
	if len(changed) == 0 {
		return nil
	}
	ctx, err = withValues(ctx, []string{"key String", "position String", "owed Int64"}, len(changed), func(i int) []any {
		return []any{changed[i].Key, changed[i].Position, int64(changed[i].Owed)}
	})
	if err != nil {
		return err
	}
	// The load commits only if no other has since this stamp, so these notes are newer than all that are stored.
	return x.server.exec(ctx, fmt.Sprintf("%s key, position, owed, %d FROM %s", insert, x.turn.Stamp()+1, sentTable))
}

// copyKeptNotes completes an insert with the stored notes that the load does not forget.
func (x *loading) copyKeptNotes(ctx context.Context, insert string) error {
	if err := x.createNotes(ctx); err != nil {
		return err
	}
	kept := x.ownNotes()
	if forget := x.stage.load.Forget; forget != nil {
		kept += " AND NOT (" + orderSQL.Forgotten("position", *forget) + ")"
	}
	return x.server.exec(ctx, insert+"key, position, owed, stamp FROM "+x.notes()+" FINAL WHERE "+kept)
}
