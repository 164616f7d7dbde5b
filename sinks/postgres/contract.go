package postgres

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// script collects statements that change only the catalog.
type script []evolution.Statement

func (s *script) add(statement string) { *s = append(*s, sqltext.Quick(statement)) }

// addAs adds a statement with an evolution.Operation.
func (s *script) addAs(kind, column, statement string) {
	s.add(statement)
	(*s)[len(*s)-1].Operation = evolution.Operation{Kind: kind, Column: column}
}

func (s *script) addIf(needed bool, statement string) {
	if needed {
		s.add(statement)
	}
}

// contractSQL returns the statements that end an expansion. Each twin takes over the old column's name, default,
// sequence, grants, indexes and constraints.
func (x *expansion) contractSQL(ctx context.Context, attached []attachment, keys []foreignKey) ([]evolution.Statement, error) {
	var s script
	dropKeys(&s, keys)
	s.add("DROP TRIGGER " + copyTrigger + " ON " + x.table)
	s.add("DROP FUNCTION " + x.function())
	for _, c := range x.changes {
		var facts columnFacts
		if err := x.conn.QueryRowContext(ctx, describeColumn, x.table, c.Target.Name).Scan(jsonInto{&facts}); err != nil {
			return nil, err
		}
		if x.doneColumn != "" {
			facts.Default = ""
		}
		x.replaceColumn(&s, c, facts)
	}
	for _, name := range x.dropped {
		s.add("ALTER TABLE " + x.table + " DROP COLUMN " + sqltext.Quote(name))
	}
	for _, a := range attached {
		replaceAttachment(&s, a)
	}
	replaceKeys(&s, keys)
	return s, nil
}

func (x *expansion) replaceColumn(s *script, c evolution.Change, facts columnFacts) {
	alter := "ALTER TABLE " + x.table + " "
	name, twin := sqltext.Quote(c.Target.Name), sqltext.Quote(twinOf(c.Target.Name))
	alterTwin := alter + "ALTER COLUMN " + twin + " "
	// SET NOT NULL would name its constraint after the twin.
	twinNotNull := sqltext.Quote(safeName("driftgate_not_null_"+c.Target.Name, false))
	switch {
	case facts.NotNull == nil:
		s.addIf(!c.Target.Nullable, alterTwin+"SET NOT NULL")
	case facts.NotNull.NoInherit:
		s.add(alter + "ADD CONSTRAINT " + twinNotNull + " NOT NULL " + twin + " NO INHERIT")
	default:
		s.add(alter + "ADD CONSTRAINT " + twinNotNull + " NOT NULL " + twin)
	}
	s.add(alter + "DROP CONSTRAINT " + sqltext.Quote(filledCheck(c.Target.Name)))
	s.addIf(facts.Default != "", alterTwin+"SET DEFAULT "+facts.Default)
	s.addIf(facts.Statistics >= 0, fmt.Sprintf("%sSET STATISTICS %d", alterTwin, facts.Statistics))
	switch {
	case facts.Identity != "":
		retired := evolution.HashedName(facts.Sequence, "driftgate_sequence", maxNameBytes)
		s.add("ALTER SEQUENCE " + facts.Sequence + " RENAME TO " + sqltext.Quote(retired))
		s.add(alterTwin + "ADD GENERATED " + facts.Identity + " (" + facts.Options + " SEQUENCE NAME " +
			x.inTableSchema(facts.SequenceName) + ")")
		s.add("SELECT setval(" + literal(x.inTableSchema(facts.SequenceName)) + ", last_value, is_called) FROM " +
			x.inTableSchema(retired))
	case facts.Sequence != "":
		s.addIf(c.Wanted.Type.Kind == schema.Int, "ALTER SEQUENCE "+facts.Sequence+" AS "+c.Wanted.TypeName)
		s.add("ALTER SEQUENCE " + facts.Sequence + " OWNED BY " + x.table + "." + twin)
	}
	if c.RebuildsViews {
		s.addAs(opUnderViews, c.Target.Name, alter+"DROP COLUMN "+name)
	} else {
		s.add(alter + "DROP COLUMN " + name)
	}
	s.add(alter + "RENAME COLUMN " + twin + " TO " + name)
	if facts.NotNull != nil {
		constraint := sqltext.Quote(facts.NotNull.Name)
		s.add(alter + "RENAME CONSTRAINT " + twinNotNull + " TO " + constraint)
		s.addIf(facts.NotNull.Comment != "",
			"COMMENT ON CONSTRAINT "+constraint+" ON "+x.table+" IS "+facts.NotNull.Comment)
	}
	s.addIf(facts.Comment != "", "COMMENT ON COLUMN "+x.table+"."+name+" IS "+facts.Comment)
	for _, grant := range facts.Grants {
		s.add(grant)
	}
}

// inTableSchema quotes the name of a relation in the table's schema.
func (x *expansion) inTableSchema(name string) string {
	return x.QuoteTable(schema.Name{Schema: x.seen.Name.Schema, Table: name})
}

// replaceAttachment gives a twin its name. The index of a partitioned table adopts those of its partitions instead, and
// reads no row.
func replaceAttachment(s *script, a attachment) {
	alter := "ALTER TABLE " + a.on.Table + " "
	name, twin := sqltext.Quote(a.Name), sqltext.Quote(a.Twin)
	object := "CONSTRAINT " + name + " ON " + a.on.Table
	switch {
	case a.Create == "":
		s.add(alter + "RENAME CONSTRAINT " + twin + " TO " + name)
	case a.Constraint != "" && a.on.Partitioned:
		s.add(alter + "ADD CONSTRAINT " + name + " " + a.Original)
	case a.Constraint != "":
		s.add(alter + "ADD CONSTRAINT " + name + " " + a.Constraint + " USING INDEX " + twin)
	case a.on.Partitioned:
		s.add(a.Create + " " + name + " ON " + a.on.Table + " " + a.Original)
		object = "INDEX " + a.on.beside(a.Name)
	default:
		s.add("ALTER INDEX " + a.on.beside(a.Twin) + " RENAME TO " + name)
		object = "INDEX " + a.on.beside(a.Name)
	}
	s.addIf(a.Comment != "", "COMMENT ON "+object+" IS "+a.Comment)
	s.addIf(a.Clustered, alter+"CLUSTER ON "+name)
	s.addIf(a.Replica, alter+"REPLICA IDENTITY USING INDEX "+name)
}
