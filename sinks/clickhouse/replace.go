package clickhouse

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// prepareReplacement fills a shadow table with what the target, or some of its partitions, shall hold.
func (x *loading) prepareReplacement(ctx context.Context) (w work, err error) {
	s, live := &x.stage, x.live
	shadow := s.target.Name
	if s.load.Rebuild == nil {
		shadow, err = x.createShadow(ctx)
		if err != nil {
			return w, err
		}
	}
	if err := x.fillShadow(ctx, x.moveSQL(shadow, s.finished())); err != nil {
		return w, err
	}
	w.From = shadow.Table
	// Replacing several partitions is not atomic, but exchanging a table is. A table with replicas or views cannot be
	// exchanged, since they are tied to it.
	if s.load.Rebuild != nil || (s.load.ReplaceAll && live.engine.partitionKey != "" && len(live.Referrers) == 0) {
		described, err := x.describe(ctx, shadow)
		w.Exchange = &exchange{UUID: described.uuid, Comment: live.comment}
		if s.load.Rebuild != nil {
			w.Exchange.Retired = &s.load.Rebuild.Retired
		}
		return w, err
	}
	partitions := []string{"all"}
	if live.engine.partitionKey != "" || !s.load.ReplaceAll {
		partitions, err = x.copyKeptRows(ctx, shadow, s.replacedRows())
		if err != nil || len(partitions) == 0 {
			return w, err
		}
	}
	w.Move = x.replacePartitionsSQL(shadow, partitions)
	return w, nil
}

// createShadow makes an empty scratch table whose partitions can replace the target's.
func (x *loading) createShadow(ctx context.Context) (schema.Name, error) {
	return x.create(ctx, func(name schema.Name) string {
		return "CREATE TABLE " + quoteTable(name) + " AS " + quoteTable(x.live.Name) + " ENGINE = " + x.live.engine.local()
	})
}

func (x *loading) replacePartitionsSQL(shadow schema.Name, partitions []string) string {
	return alterTable(x.live.Name) + sqltext.Each(partitions, ", ", func(id string) string {
		return "REPLACE PARTITION ID " + text(id) + " FROM " + quoteTable(shadow)
	})
}

// fillShadow runs an insert into the shadow table.
func (x *loading) fillShadow(ctx context.Context, insert string) error {
	settings, err := x.settings.filter(ctx, noDeduplication)
	if err != nil {
		return err
	}
	// These rows replace all older ones, so their version need only be no higher than the next load's stamp.
	return x.server.exec(ctx, insert, withStamp(x.turn.Stamp()+1), settings)
}

// replacedRows returns the condition that selects the stored rows which the load's ReplaceAll or ReplaceBy deletes.
func (s *stage) replacedRows() string {
	if s.load.ReplaceAll {
		return "true"
	}
	by := "tuple(" + quoteAll(s.load.ReplaceBy) + ")"
	// As text, NULL equals NULL.
	return "toString(" + by + ") IN (SELECT toString(" + by + ") FROM " + quoteTable(s.name) + ")"
}

// copyKeptRows lists the partitions that have rows in shadow, or stored rows for which replaced is true. It copies
// their other rows into shadow.
func (x *loading) copyKeptRows(ctx context.Context, shadow schema.Name, replaced string) ([]string, error) {
	s, live := &x.stage, x.live
	s.dependsOnTarget = true
	partitions, err := x.server.strings(ctx,
		"SELECT DISTINCT id FROM (SELECT toString(_partition_id) AS id FROM "+quoteTable(shadow)+
			" UNION ALL SELECT toString(_partition_id) FROM "+quoteTable(live.Name)+" WHERE "+replaced+") ORDER BY id")
	if err != nil || len(partitions) == 0 || s.load.ReplaceAll {
		return partitions, err
	}
	columns := live.physical()
	return partitions, x.fillShadow(ctx, insertInto(shadow, columns)+"SELECT "+quoteAll(columns)+" FROM "+live.current()+
		" WHERE _partition_id IN ("+sqltext.Each(partitions, ", ", text)+") AND NOT "+replaced)
}

// physical lists the columns that a copy of a row needs, driftgate's hidden ones included.
func (t *table) physical() []string {
	if version, _ := t.engine.mergeColumns(); version == versionColumn {
		return slices.Concat(t.stored, []string{versionColumn, deletedColumn})
	}
	return t.stored
}

// exchange puts a shadow table in the target's place.
type exchange struct {
	UUID    string       `json:"uuid"` // the shadow's
	Comment string       `json:"comment,omitempty"`
	Retired *schema.Name `json:"retired,omitempty"` // where the old table goes; nil drops it
}

// finishExchange first renames the shadow to a name that only this call knows. A repeated EXCHANGE would undo itself,
// and after the rename a late one from another instance finds no table.
func (s *sink) finishExchange(ctx context.Context, w work) error {
	for {
		found, err := s.scratchWhere(ctx, "startsWith(name, "+text(w.From)+")")
		if err != nil || len(found) == 0 {
			return err
		}
		claimed := s.scratchTable(w.From + "_" + randomName())
		if err := s.exchangeAs(ctx, w, s.scratchTable(found[0]), claimed); codeOf(err) != unknownTable {
			return err
		} else if t, failure := s.describe(ctx, w.Table); failure != nil || !t.Exists {
			return err
		}
	}
}

func (s *sink) exchangeAs(ctx context.Context, w work, shadow, claimed schema.Name) error {
	if err := s.server.exec(ctx, renameTable(shadow, claimed)); err != nil {
		return err
	}
	t, err := s.describe(ctx, w.Table)
	if err != nil {
		return err
	}
	var statements []string
	if t.uuid != w.Exchange.UUID {
		statements = append(statements, alterTable(claimed)+"MODIFY COMMENT "+text(w.Exchange.Comment),
			exchangeTables(claimed, w.Table))
	}
	if retired := w.Exchange.Retired; retired != nil {
		return s.runAll(ctx, append(statements, renameTable(claimed, *retired)))
	}
	return s.runAll(ctx, append(statements, "DROP TABLE "+quoteTable(claimed)+" SYNC"))
}
