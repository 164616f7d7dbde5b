package postgres

import (
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// unmodified names a type without its length or precision.
func unmodified(t schema.Type) string {
	if t.Kind == schema.Array {
		return wireTypeOf(t.Elem()).name + "[]"
	}
	return wireTypeOf(t).name
}

// Convert goes through text and a type without modifiers, so that a value which does not fit is an error, not cut
// short.
func (e engine) Convert(table schema.Table, from, to schema.Column) []string {
	name := sqltext.Quote(from.Name)
	alter := "ALTER TABLE " + e.QuoteTable(table.Name) + " ALTER COLUMN " + name
	using := name + "::text::" + unmodified(to.Type)
	if to.Type.Kind == schema.JSON {
		using = "to_jsonb(" + name + ")"
	}
	statements := []string{alter + " TYPE " + to.TypeName + " USING " + using}
	if from.Filled {
		statements = slices.Insert(statements, 0, alter+" DROP DEFAULT")
	}
	return statements
}

func (e engine) Rekey(table schema.Table, key []string) (statements []string) {
	alter := "ALTER TABLE " + e.QuoteTable(table.Name)
	if table.PrimaryKeyName != "" {
		statements = append(statements, alter+" DROP CONSTRAINT "+sqltext.Quote(table.PrimaryKeyName))
	}
	if len(key) > 0 {
		statements = append(statements, alter+" ADD PRIMARY KEY ("+sqltext.QuoteAll(key)+")")
	}
	return statements
}

func (e engine) Rename(table schema.Table, from, to string) string {
	return "ALTER TABLE " + e.QuoteTable(table.Name) + " RENAME COLUMN " + sqltext.Quote(from) + " TO " + sqltext.Quote(to)
}
