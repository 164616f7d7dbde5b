package bigquery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/statestore"
	"github.com/driftgate/driftgate/sinks/state"
)

// metadata returns a table's metadata, or nil if the table does not exist.
func (s *sink) metadata(ctx context.Context, name schema.Name) (*bq.TableMetadata, error) {
	found, err := withTimeout(ctx, callTimeout, func(ctx context.Context) (*bq.TableMetadata, error) {
		return s.table(name).Metadata(ctx)
	})
	if isMissing(err) {
		return nil, nil
	}
	return found, classify(err)
}

func (s *sink) tablesIn(ctx context.Context, dataset string) (names []string, err error) {
	tables, err := withTimeout(ctx, callTimeout, func(ctx context.Context) ([]*bq.Table, error) {
		listing := s.client.Dataset(dataset).Tables(ctx)
		listing.PageInfo().MaxSize = 1000
		return collect(listing.Next)
	})
	for _, t := range tables {
		names = append(names, t.TableID)
	}
	return names, err
}

// Inspect implements sinks.Reader. It runs no job.
func (s *sink) Inspect(ctx context.Context, name schema.Name) (schema.Table, error) {
	table, _, err := s.inspect(ctx, name)
	return table, err
}

// inspect also returns the table's size in bytes.
func (s *sink) inspect(ctx context.Context, name schema.Name) (_ schema.Table, size int64, _ error) {
	if name.Schema == "" {
		return schema.Table{Name: name, NoSchema: true}, 0, nil
	}
	found, err := s.metadata(ctx, name)
	if found == nil && err == nil {
		var absent schema.Table
		absent, err = s.findByCase(ctx, name)
		if err == nil && absent.Name != name {
			name = absent.Name
			found, err = s.metadata(ctx, name)
		}
		if found == nil && err == nil {
			return absent, 0, nil
		}
	}
	if err != nil {
		return schema.Table{}, 0, fmt.Errorf("looking at the table %s: %w", name, err)
	}
	table := describe(name, found)
	adopted, err := statestore.Adopted[string](ctx, s, name)
	table.Adopted = adopted == table.Revision
	return table, found.NumBytes, err
}

// findByCase returns an empty table whose name has the letter case of the dataset and the table that exist, if any do.
func (s *sink) findByCase(ctx context.Context, name schema.Name) (schema.Table, error) {
	tables, err := s.tablesIn(ctx, name.Schema)
	if isMissing(err) {
		var datasets []*bq.Dataset
		datasets, err = withTimeout(ctx, callTimeout, func(ctx context.Context) ([]*bq.Dataset, error) {
			return collect(s.client.Datasets(ctx).Next)
		})
		i := slices.IndexFunc(datasets, func(d *bq.Dataset) bool { return strings.EqualFold(d.DatasetID, name.Schema) })
		if i < 0 {
			return schema.Table{Name: name, NoSchema: true}, classify(err)
		}
		name.Schema = datasets[i].DatasetID
		tables, err = s.tablesIn(ctx, name.Schema)
	}
	if i := slices.IndexFunc(tables, func(t string) bool { return strings.EqualFold(t, name.Table) }); i >= 0 {
		name.Table = tables[i]
	}
	return schema.Table{Name: name}, classify(err)
}

// revisionOf returns the table's creation time, which tells it from a later table of the same name.
func revisionOf(m *bq.TableMetadata) string { return strconv.FormatInt(m.CreationTime.UnixMilli(), 10) }

func describe(name schema.Name, m *bq.TableMetadata) schema.Table {
	table := schema.Table{Name: name, Exists: true, Revision: revisionOf(m)}
	for _, f := range m.Schema {
		table.Columns = append(table.Columns, columnOf(f))
		if anyField(f, func(f *bq.FieldSchema) bool { return f.PolicyTags != nil && len(f.PolicyTags.Names) > 0 }) {
			table.Referrers = append(table.Referrers, "the policy tag on "+f.Name)
		}
	}
	if c := m.TableConstraints; c != nil && c.PrimaryKey != nil {
		table.PrimaryKey, table.Unique = c.PrimaryKey.Columns, [][]string{c.PrimaryKey.Columns}
	}
	if p := m.TimePartitioning; p != nil {
		table.Layout = schema.Layout{
			PartitionBy: p.Field, Period: strings.ToLower(string(cmp.Or(p.Type, bq.DayPartitioningType))),
		}
	} else if p := m.RangePartitioning; p != nil {
		table.Layout.PartitionBy = p.Field
	}
	if m.Clustering != nil {
		table.Layout.OrderBy = m.Clustering.Fields
	}
	return table
}

// unchanged returns sinks.ErrStale if the table is no longer as seen.
func (s *sink) unchanged(ctx context.Context, seen schema.Table) error {
	_, err := s.sizeIfUnchanged(ctx, seen)
	return err
}

// sizeIfUnchanged is unchanged, and also returns the table's size in bytes.
func (s *sink) sizeIfUnchanged(ctx context.Context, seen schema.Table) (int64, error) {
	now, size, err := s.inspect(ctx, seen.Name)
	if err == nil && !now.Equal(seen) {
		return 0, sinks.ErrStale
	}
	return size, err
}

// HasRows implements sinks.Reader. The rows of a backlog count too.
func (s *sink) HasRows(ctx context.Context, name schema.Name) (bool, error) {
	if waiting, err := s.backlogsUnder(ctx, state.JournalKey(state.TableID(name))); err != nil || len(waiting) > 0 {
		return len(waiting) > 0, err
	}
	found, err := s.read(ctx, "SELECT 1 FROM "+quoteTable(name)+" LIMIT 1")
	return len(found) > 0, err
}
