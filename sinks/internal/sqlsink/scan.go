package sqlsink

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// Selector is an Engine whose rows can be read back.
type Selector interface {
	// BeginScan returns the statements that start a transaction which only reads, or none if a query needs none.
	BeginScan() []string
	// Select returns the expression by which a column is read. Its value must be text as readback.Scanner gives it, or
	// else a boolean, a number, bytes or a time.
	Select(schema.Column) string
}

// ScanRows implements readback.Scanner.
func (s *Sink) ScanRows(ctx context.Context, table schema.Name, columns []schema.Column, visit func([][]byte) error) error {
	selector, ok := s.engine.(Selector)
	if !ok {
		return &sinks.Denied{Reason: "the rows of " + s.engine.Name() + " cannot be read back"}
	}
	expressions, values, fields := make([]string, len(columns)), make([]any, len(columns)), make([]any, len(columns))
	for i, c := range columns {
		expressions[i], fields[i] = selector.Select(c), &values[i]
	}
	query := "SELECT " + strings.Join(expressions, ", ") + " FROM " + s.engine.QuoteTable(table)
	cells, text := make([][]byte, len(columns)), make([]byte, 0, 1024)
	return s.Connected(ctx, func(c Conn) error {
		if begin := selector.BeginScan(); len(begin) > 0 {
			defer s.rollBack(ctx, c)
			if err := c.Exec(ctx, begin...); err != nil {
				return err
			}
		}
		return c.Each(ctx, query, nil, fields, func() error {
			text = text[:0]
			for i, value := range values {
				cells[i] = nil
				if value != nil {
					start := len(text)
					text = appendScanned(text, value, columns[i].Type.Kind)
					cells[i] = text[start:]
				}
			}
			return visit(cells)
		})
	})
}

// timeLayouts spell a driver's time for each kind of column that has no zone.
var timeLayouts = map[schema.Kind]string{
	schema.Date: time.DateOnly, schema.Time: time.TimeOnly + ".999999999", schema.Timestamp: time.DateTime + ".999999999",
}

func appendScanned(out []byte, value any, kind schema.Kind) []byte {
	switch value := value.(type) {
	case string:
		return append(out, value...)
	case int64:
		return strconv.AppendInt(out, value, 10)
	case []byte:
		if kind == schema.Decimal { // SQL Server's driver gives the digits so.
			return append(out, value...)
		}
		return base64.StdEncoding.AppendEncode(out, value)
	case time.Time:
		if layout, local := timeLayouts[kind]; local {
			return value.AppendFormat(out, layout)
		}
		return value.AppendFormat(out, time.RFC3339Nano)
	}
	return fmt.Append(out, value)
}
