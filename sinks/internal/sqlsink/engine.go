// Package sqlsink is the sink for databases with transactions: the order of
// steps, the state table, and the SQL that they have in common.
package sqlsink

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/remedy"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// Engine is what differs from one database to the next. It is also either a Stager or a Binder.
type Engine interface {
	sinks.Dialect
	Grammar
	Catalog
	NoteKeeper
	Definer
	Loader
	Adviser
	Retyper
	// Begin starts a transaction in which no lock is awaited for longer than wait.
	Begin(ctx context.Context, c Conn, wait time.Duration) error
	// Classify turns a driver's error into one of package sinks where one applies.
	Classify(error) error
}

// Catalog finds tables.
type Catalog interface {
	QuoteTable(schema.Name) string
	State() Store
	HasState(context.Context, Conn) (bool, error)
	CreateState(context.Context, Conn) error
	Inspect(context.Context, Conn, schema.Name) (schema.Table, error)
}

// Reviser is a Catalog that can get a table's Revision much faster than it can inspect the table. The sink then
// compares revisions to learn whether a table has changed.
type Reviser interface {
	Revision(context.Context, Conn, schema.Name) (string, error)
}

// Access is what a transaction means to do with a table.
type Access int

// The kinds of access.
const (
	Write      Access = iota // keeps out DDL
	WriteAlone               // also keeps out other loaders that want it alone
	Maintain                 // clears away background work, such as a vacuum, and makes no reader or writer wait
	Define                   // keeps out everybody
)

// Definer runs DDL.
type Definer interface {
	// Lock holds the table, which need not exist, until the transaction ends.
	Lock(ctx context.Context, c Conn, table schema.Table, access Access) error
	// Unchanged is called after the rows are written. It returns sinks.ErrStale if somebody else's DDL ran despite
	// Lock.
	Unchanged(ctx context.Context, c Conn, seen schema.Table) error
	// Overruns reports whether the alteration is sure to exceed its budget, and could be done online instead.
	Overruns(context.Context, Conn, sinks.Alteration) (bool, error)
	// Define runs one statement. If a deadline is set and passes, it returns sinks.ErrOverrun.
	Define(ctx context.Context, c Conn, statement string, deadline time.Time) error
	// Adopt records the table's identity, so that Inspect can tell it from a later table of the same name.
	Adopt(context.Context, Conn, schema.Name) error
	CopyGrants(ctx context.Context, c Conn, from, to schema.Name) error
}

// Prelocker is a Definer whose DDL may touch more than the table.
type Prelocker interface {
	// LockFirst is called before the table is locked for Define. Readers may be waiting from then on.
	LockFirst(ctx context.Context, c Conn, a sinks.Alteration, deadline time.Time) error
}

// Loader knows how values get into columns. A value is staged once it is in the server, but not yet in the table.
type Loader interface {
	// FromStage is the expression that turns a staged value into one for the column.
	FromStage(value string, target schema.Column) string
	// Ordered returns an expression that sorts the column's values in the same order as schema.Vector.Compare.
	Ordered(value string, source schema.Type, target schema.Column) string
	// Check returns the test of whether the column keeps a value of source exactly, or nil if it keeps them all.
	Check(source schema.Type, target schema.Column) rows.Check
	// CheckAtOnce returns the statements that make deferred constraints immediate, so that the row at fault can be
	// found.
	CheckAtOnce() []string
	// RowFault explains an error that a row's values caused, without quoting them.
	// It is called once the failed statement has been rolled back.
	RowFault(context.Context, Conn, schema.Table, error) (sinks.RefusedRow, bool)
}

// Stager stages rows in a temporary table.
type Stager interface {
	// StageType is the type in which values for the column are staged.
	StageType(target schema.Column) string
	// Empty returns the statement that empties a staging table.
	Empty(stage string) string
	// Stage copies rows into the staging table. If that fails, it may Discard the connection.
	Stage(context.Context, Conn, Staging) error
}

// Binder stages rows as the parameters of the statements that read them, and so needs no temporary table.
type Binder interface {
	// Bound returns the subquery by which a statement of Run or Query reads the rows.
	Bound(Staging) string
	// Run runs the statements with the rows, and returns how many rows they have affected. It may run them several
	// times, each with some of the rows, in order.
	Run(ctx context.Context, c Conn, s Staging, statements []string) (affected int, err error)
	// Query is Run for a query that gives no NULL. It returns the results as text.
	Query(ctx context.Context, c Conn, s Staging, query string) ([][]string, error)

	// Copies reports whether Copy has exactly the result of an insert into these columns.
	Copies(schema.Table, []schema.Column) bool
	// Copy appends the rows straight to the table.
	Copy(context.Context, Conn, schema.Name, Staging) error

	// OneRow returns the subquery by which a statement of Judge reads its row.
	OneRow(Staging) string
	// Judge applies the rows one by one within the server, each by the script that Steps gives for it. It leaves out
	// those that the table refuses, and returns them.
	Judge(ctx context.Context, c Conn, s Staging, scripts [][]string) ([]sinks.RefusedRow, error)
}

// Staging describes rows to stage. Statements see a column for each of Columns, called c0, c1 and so on, and, if there
// are Steps, a last integer column called step.
type Staging struct {
	Table   string // the staging table, for a Stager
	Vectors []*schema.Vector
	Columns []schema.Column
	Matched []bool // for each column, whether rows are matched by it
	Rows    []int
	Steps   []int32 // for each of Rows
	Scans   bool    // whether each statement that reads the rows may also read the whole target
}

// Adviser writes SQL for a person to run.
type Adviser interface {
	remedy.Adviser
	// Views returns SQL that drops the views on these columns, and SQL that makes them again. c is in a
	// transaction.
	Views(ctx context.Context, c Conn, table schema.Name, columns []string) (drop, create []string, err error)
}
