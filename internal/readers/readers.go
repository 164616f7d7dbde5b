// Package readers is the contract for finding what reads a table's columns, and for rebuilding the views among them.
// It is apart from package sinks, so that it adds nothing to what other programs can import.
package readers

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// These are the kinds of Reader.
const (
	View             = "view"
	MaterializedView = "materialized_view"
	Model            = "model"
	Exposure         = "exposure"
)

// Reader is something that reads a column, directly or through other readers.
type Reader struct{ Name, Kind, Owner string }

// Lister is a sink that can list the views on a table.
type Lister interface {
	// Readers returns those of each column, in the order of the columns. With an error, there may be more than it returns.
	Readers(ctx context.Context, table schema.Table, columns []string) ([][]Reader, error)
}

// List calls the sink's Readers method, and fails if it has none.
func List(ctx context.Context, sink sinks.Reader, table schema.Table, columns []string) ([][]Reader, error) {
	if lister, ok := sink.(Lister); ok {
		return lister.Readers(ctx, table, columns)
	}
	return nil, errors.New(sink.Dialect().Name() + " does not say who reads a column")
}

// Rebuilder is a sink in which a view keeps the type of a column from changing.
type Rebuilder interface {
	// AroundViews returns an alteration's DDL, between the statements that drop the views in its way and those that
	// make them again. It covers only the changes that had RebuildsViews when they were rendered. It returns a
	// *sinks.Denied that names any privileges which are missing. Alter returns sinks.ErrStale if a view has changed since.
	AroundViews(context.Context, sinks.Alteration) ([]evolution.Statement, error)
}

// AroundViews calls the sink's method of that name, or returns the DDL as it is.
func AroundViews(ctx context.Context, sink sinks.Reader, a sinks.Alteration) ([]evolution.Statement, error) {
	if rebuilder, ok := sink.(Rebuilder); ok {
		return rebuilder.AroundViews(ctx, a)
	}
	return a.DDL, nil
}
