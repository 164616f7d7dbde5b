package bigquery

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"

	bq "cloud.google.com/go/bigquery"
	api "google.golang.org/api/bigquery/v2"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// shadowOf returns the table that a Rebuild is to make, or why a copy job could not put it in the old one's place.
func (s *sink) shadowOf(ctx context.Context, l sinks.Load) (schema.Table, error) {
	shadow, old := l.Rebuild.Shadow, l.Seen.Layout
	if shadow.Layout.PartitionBy == "" && len(shadow.Layout.OrderBy) == 0 {
		shadow.Layout = old
	} else if shadow.Layout.PartitionBy != "" {
		shadow.Layout.Period = cmp.Or(shadow.Layout.Period, "day")
	}
	_, hasColumn := shadow.Column(old.PartitionBy)
	_, obstacle := layoutClauses(shadow)
	if !reflect.DeepEqual(shadow.Layout, old) || obstacle != "" || (!hasColumn && old.PartitionBy+old.Period != "") {
		return shadow, &sinks.Denied{Reason: fmt.Sprintf(
			"%s cannot be recreated, because the new table would be partitioned or clustered in another way: rename the old one, and reset the table", l.Seen.Name)}
	}
	policies, err := within(ctx, callPatience, func(ctx context.Context) (*api.ListRowAccessPoliciesResponse, error) {
		return s.service.RowAccessPolicies.List(s.project, l.Seen.Name.Schema, l.Seen.Name.Table).PageSize(1).Context(ctx).Do()
	})
	switch {
	case hasStatus(err, http.StatusNotFound):
		return shadow, sinks.ErrStale
	case err == nil && len(policies.RowAccessPolicies) > 0:
		return shadow, &sinks.Denied{Reason: fmt.Sprintf("%s cannot be recreated, because it would lose its row access policies", l.Seen.Name)}
	}
	return shadow, classify(err)
}

// rebuilding is the work that makes the shadow, fills it by running rows, and puts it in place. Only the
// copy over the table shows, and it is the last step that can be refused.
func (s *sink) rebuilding(l sinks.Load, shadow schema.Table, rows script) work {
	// It is made in its last shape at once: a record's fields are assigned by position, and adding them one by one gives another order.
	shadow.NoSchema = false
	create, _ := createTable(shadow)
	swap := s.Swap(l.Seen.Name, shadow.Name, l.Rebuild.Retired)
	return work{
		Steps: []step{{SQL: dropTable(shadow.Name)}, {SQL: create[0].SQL}, {SQL: rows.String()}, {SQL: swap[0].SQL}, {CopyFrom: shadow.Name}},
		Tidy:  []string{swap[2].SQL},
		Undo:  []string{dropTable(l.Rebuild.Retired)},
	}
}

func (s *sink) copyOver(from, to schema.Name) starter {
	return func(ctx context.Context, id bq.JobIDConfig) (*bq.Job, error) {
		copier := s.table(to).CopierFrom(s.table(from))
		copier.JobIDConfig, copier.WriteDisposition, copier.Labels = id, bq.WriteTruncate, jobLabels
		return within(ctx, callPatience, copier.Run)
	}
}
