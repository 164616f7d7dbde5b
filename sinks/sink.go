// Package sinks is the contract between the consumer and a target. A sink
// describes its tables, runs DDL and loads rows; it decides nothing about drift.
//
// It is, like the packages under it, a part of the driftgate binary. Package events is the one that is meant for other programs.
package sinks

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

// Dialect is the part of a sink that needs no connection.
type Dialect interface {
	evolution.Dialect
	// Swap returns the DDL that puts shadow in table's place, and keeps table as retired.
	Swap(table, shadow, retired schema.Name) []evolution.Statement
}

// Reader looks at a target, and changes and creates nothing in it.
type Reader interface {
	state.Source
	io.Closer
	Dialect() Dialect
	// Inspect describes the table of that name, or else one whose name differs only in letter case.
	Inspect(context.Context, schema.Name) (schema.Table, error)
	HasRows(context.Context, schema.Name) (bool, error)
	// Remedy returns a script with which a person can make the table fit the plan's source, or "".
	Remedy(context.Context, schema.Table, evolution.Plan) (string, error)
}

// Sink changes a target. Each method takes effect together with its state
// update or not at all, and at most once however often it is retried. All are
// safe for concurrent use. An error that this package does not define is an outage.
type Sink interface {
	Reader
	Alter(context.Context, Alteration, state.Update) error
	Load(context.Context, Load, state.Update) error
	// Drop removes a table that a Rebuild retired, unless something depends on it.
	Drop(ctx context.Context, retired schema.Name, budget time.Duration, u state.Update) error
	Record(context.Context, state.Update) error
}

// Alteration is DDL for one table. It may have none: the table is adopted either way.
type Alteration struct {
	Seen  schema.Table // if the table is no longer so, Alter returns ErrStale
	After schema.Table
	DDL   []evolution.Statement
	// Budget is one deadline for getting the table's lock and for holding it.
	Budget time.Duration
	// MayBlock lifts the deadline once the lock is held.
	MayBlock bool
}

// Load is rows for one table. The result is that of applying them one by one.
type Load struct {
	Seen   schema.Table // if the table is no longer so, Load returns ErrStale
	Budget time.Duration
	// Parts is read to its end before anything is committed, and no further than a part that is Refused.
	Parts iter.Seq2[Part, error]

	Key     []string // rows replace those with the same key; none appends
	Version string   // a row never replaces or deletes one with a higher value here
	// OnDelete, if set, are the columns that a delete writes, in place of removing the row.
	OnDelete []string
	// OnlyNew refuses, with KeyIsStored, each row or delete whose Key the table had before.
	OnlyNew bool

	ReplaceAll bool     // the rows that were there go
	ReplaceBy  []string // those go that have the same values here as a new row
	Rebuild    *Rebuild // the rows go into a new table, which takes Seen's place
}

// Part is a batch and where its vectors land. Columns that it does not name, and cells that are
// absent, stay as they are; in a new row they take their default.
type Part struct {
	Batch   *schema.Batch
	Columns []string
	Skip    map[int]bool // rows to leave out
}

// Rebuild is a table in a new shape. It gets the old one's grants.
type Rebuild struct {
	Shadow  schema.Table
	DDL     []evolution.Statement // makes Shadow
	Retired schema.Name
}

// Pace is how a target that counts or bills its calls wants to be called. The zero Pace asks for nothing.
type Pace struct {
	// Poll is the least time before a read or a write that no record calls for is repeated.
	Poll time.Duration
	// Gather is the least time for which rows gather before a Load, unless they fill a batch. It may change at any time.
	Gather time.Duration
	// Buffer is the bytes of messages that a pipeline needs room for meanwhile.
	Buffer int64
}

// PaceOf returns what the sink's method Pace does, if it has one. That method does no I/O.
func PaceOf(sink Reader) Pace {
	if paced, ok := sink.(interface{ Pace() Pace }); ok {
		return paced.Pace()
	}
	return Pace{}
}

// Finisher is a Sink whose Load commits the rows to a place of its own, and then moves them into the table.
type Finisher interface {
	// Finish moves the rows that any interrupted Load has left there.
	Finish(context.Context) error
}

// Expander is a Sink that can widen columns without making readers wait for the rewrite.
type Expander interface {
	// Expand builds a wider twin of each change's column while the table stays in use. It
	// resumes an earlier attempt. Where it cannot work, it returns *Denied.
	Expand(ctx context.Context, seen schema.Table, widenings []evolution.Change, budget time.Duration, progress Progress) (Expansion, error)
}

// Expand calls the sink's, if it is an Expander.
func Expand(ctx context.Context, sink Sink, seen schema.Table, widenings []evolution.Change, budget time.Duration, progress Progress) (Expansion, error) {
	if expander, ok := sink.(Expander); ok {
		return expander.Expand(ctx, seen, widenings, budget, progress)
	}
	return Expansion{}, &Denied{Reason: sink.Dialect().Name() + " cannot widen a column online"}
}

// Progress is told how far a step of a long task has come, from 0 to 1.
type Progress func(step string, done float64)

// Expansion is a table with its twins ready.
type Expansion struct {
	Seen     schema.Table
	Done     []string              // the SQL that built the twins
	Contract []evolution.Statement // quick DDL that puts them in place, for Alter
}
