package bigquery

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"time"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/driftgate/driftgate/internal/readback"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
	"github.com/driftgate/driftgate/sinks/state"
)

// scanPageRows bounds the rows that are in memory at once. BigQuery also ends a page at some megabytes.
const scanPageRows = 20_000

func scanSQL(table schema.Name, columns []schema.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return "SELECT " + sqltext.Each(names, ", ", stored) + " FROM " + quoteTable(table) + " AS t"
}

// scanWithBacklogSQL is scanSQL for the table as it will be once its backlog is merged, since the marks are past those
// rows.
func (s *sink) scanWithBacklogSQL(ctx context.Context, name schema.Name, columns []schema.Column) (string, error) {
	waiting, err := s.backlogsUnder(ctx, state.JournalKey(state.TableID(name)))
	if err != nil || len(waiting) == 0 {
		return scanSQL(name, columns), err
	}
	table, err := s.Inspect(ctx, name)
	if err != nil {
		return "", err
	}
	ch, err := waiting[0].postponed.Backlog.changesTo(table)
	if err != nil {
		return "", err
	}
	// More rows, of any kind, may join the backlog before the query starts.
	ch.deletes = true
	for _, c := range ch.columns {
		c.sparse = true
	}
	return ch.previewSQL(columns), nil
}

// ScanRows implements readback.Scanner. It runs a query, whose result stays as it is while its pages are read.
func (s *sink) ScanRows(ctx context.Context, table schema.Name, columns []schema.Column, visit func([][]byte) error) error {
	sql, err := s.scanWithBacklogSQL(ctx, table, columns)
	if err != nil {
		return err
	}
	job, err := s.runOwned(ctx, newName("verify"), s.query(sql))
	if err != nil {
		return classify(err)
	}
	result, err := job.Read(ctx)
	if err != nil {
		return classify(err)
	}
	result.PageInfo().MaxSize = scanPageRows
	for i, f := range result.Schema {
		// The client's parser loses the sign of an interval that is less than an hour.
		result.Schema[i] = mapFields(f, func(f *bq.FieldSchema) {
			if f.Type == bq.IntervalFieldType {
				f.Type = bq.StringFieldType
			}
		})
	}
	cells := make([][]byte, len(columns))
	for {
		var row []bq.Value
		err := result.Next(&row)
		if errors.Is(err, iterator.Done) {
			return nil
		}
		if err != nil {
			return classify(err)
		}
		for i, value := range row {
			cells[i] = nil
			if value != nil {
				cells[i] = appendScanned([]byte{}, value, columns[i].Type)
			}
		}
		if err := visit(cells); err != nil {
			return err
		}
	}
}

// appendScanned spells a value that is not NULL.
func appendScanned(out []byte, value bq.Value, t schema.Type) []byte {
	switch value := value.(type) {
	case []byte:
		return base64.StdEncoding.AppendEncode(out, value)
	case *big.Rat:
		digits, _ := value.FloatPrec() // A decimal's fraction always ends.
		return append(out, value.FloatString(digits)...)
	case time.Time:
		return value.UTC().AppendFormat(out, time.RFC3339Nano)
	case []bq.Value:
		if t.Kind == schema.Array {
			out = append(out, '[')
			for _, element := range value {
				out = appendScannedMember(separate(out), element, t.Elem())
			}
			return append(out, ']')
		}
		out = append(out, '{')
		for i, f := range t.Fields {
			out = appendScannedMember(append(separate(out), memberName(f.Name)...), value[i], f.Type)
		}
		return append(out, '}')
	}
	return fmt.Append(out, value) // The client's dates and times print as they are read.
}

func appendScannedMember(out []byte, value bq.Value, t schema.Type) []byte {
	switch {
	case value == nil:
		return append(out, "null"...)
	case readback.IsDocument(t):
		return appendScanned(out, value, t)
	}
	return readback.Quote(out, appendScanned(nil, value, t))
}
