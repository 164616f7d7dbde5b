// Package billing has the optional interfaces of a sink that is billed by use.
package billing

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/schema"
)

// Backlog is a table's rows that are committed, with their marks, and are not yet in the table.
type Backlog struct {
	Table schema.Name
	Rows  int64
	// Since is when the first of them was committed, and Until is when the budget is expected to allow their merge.
	Since, Until time.Time
	// Refusal is why the target refused the latest attempt at that merge, if it did.
	Refusal string
}

// Budgeted is a sink whose merges are billed, and which lets committed rows wait until its budget allows one. It merges
// a table's backlog by itself before any other change to that table.
type Budgeted interface {
	// Backlogs lists the rows that wait, whichever instance committed them. It changes nothing.
	Backlogs(context.Context) ([]Backlog, error)
	// MergeBacklogs merges those that are due, and those of the urgent tables whatever that costs.
	MergeBacklogs(ctx context.Context, urgent []schema.Name) error
}

// Backlogs returns a sink's backlogs. A sink that is not Budgeted has none.
func Backlogs(ctx context.Context, sink any) ([]Backlog, error) {
	if budgeted, ok := sink.(Budgeted); ok {
		return budgeted.Backlogs(ctx)
	}
	return nil, nil
}

// MergeBacklogs calls the sink's method of that name, if it is Budgeted.
func MergeBacklogs(ctx context.Context, sink any, urgent []schema.Name) error {
	if budgeted, ok := sink.(Budgeted); ok {
		return budgeted.MergeBacklogs(ctx, urgent)
	}
	return nil
}

// Estimator is a sink that can tell its bill in advance.
type Estimator interface {
	// Estimate says, in a few sentences, what loading these tables may cost. It changes nothing, and is not billed.
	Estimate(ctx context.Context, tables []schema.Name) ([]string, error)
}
