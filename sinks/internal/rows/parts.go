package rows

import (
	"slices"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// EachScreened reads a load's parts in order, screens each against the table, and passes it to write, which may
// refuse more of its rows. It stops at the first error, and at the first part that has refused rows, for which it
// returns a *sinks.Refused.
func EachScreened(l sinks.Load, table schema.Table, checker Checker, write func(*Sieve) error) error {
	if l.Parts == nil {
		return nil
	}
	for part, err := range l.Parts {
		if err != nil {
			return err
		}
		sieve, err := Screen(l, TableFor(table, part), part, checker)
		if err != nil {
			return err
		}
		if err := write(sieve); err != nil {
			return err
		}
		if err := sieve.Refusal(); err != nil {
			return err
		}
	}
	return nil
}

// TableFor returns the table that a part is loaded into. A table without a schema gets the part's own columns.
func TableFor(table schema.Table, part sinks.Part) schema.Table {
	if !table.Schemaless {
		return table
	}
	table.Columns = slices.Clip(table.Columns)
	for i, v := range part.Batch.Vectors {
		table.Columns = append(table.Columns, schema.Column{Name: part.Columns[i], Type: v.Type(), Nullable: true})
	}
	return table
}
