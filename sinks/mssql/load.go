package mssql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	tds "github.com/microsoft/go-mssqldb"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// FromStage converts what would otherwise be compared in the staged type, with no index and, for datetime, no match.
func (engine) FromStage(value string, target schema.Column) string {
	switch f := factsOf(target); f.Base {
	case "char", "varchar":
		return "CAST(" + value + " AS " + typeWithArguments("varchar", f.Size, 0, 0) + ")"
	case "datetime", "smalldatetime":
		return "CAST(" + value + " AS " + f.Base + ")"
	}
	return value
}

func inUnicode(value string) string { return "CAST(" + value + " AS nvarchar(max))" }

// Exact is needed because = ignores the spaces that end text and the zeros that end bytes, and mostly letter case too.
func (engine) Exact(value string, source schema.Type, target schema.Column) string {
	switch kind := target.Type.Kind; {
	case kind == schema.Text && source.Kind == schema.UUID:
		return "" // the column's own collation is right for either way of writing one
	case kind == schema.Text && (source.Padded || target.Type.Padded):
		return inUnicode(value) + " COLLATE " + exactCollation
	case kind == schema.Text:
		return "(" + inUnicode(value) + " + N'.') COLLATE " + exactCollation
	case kind == schema.Bytes:
		return "DATALENGTH(" + value + ")"
	}
	return ""
}

// Comparable converts the types that = does not take, and keeps it from ignoring the letter case of a document.
func (engine) Comparable(value string, target schema.Column) string {
	switch base := factsOf(target).Base; {
	case base == "image":
		return "CAST(" + value + " AS varbinary(max))"
	case base == "text", base == "ntext", base == "xml", target.Type.Kind == schema.JSON:
		return inUnicode(value) + " COLLATE " + exactCollation
	}
	return value
}

func (engine) Ordered(value string, source schema.Type, target schema.Column) string {
	switch kind := target.Type.Kind; {
	case kind == schema.Text && (source.Kind == schema.Int || source.Kind == schema.Decimal):
		return "CAST(" + value + " AS decimal(38,9))"
	case kind == schema.Text, kind == schema.UUID: // a uniqueidentifier sorts by its last group first
		return "CAST(" + value + " AS nvarchar(4000)) COLLATE " + exactCollation
	}
	return value
}

func (engine) Empty(stage string) string { return "TRUNCATE TABLE " + stage }
func (engine) CheckAtOnce() []string     { return nil }

func (e engine) Insert(table schema.Table, columns []string, query string) string {
	name := e.QuoteTable(table.Name)
	insert := "INSERT INTO " + name + " (" + sqltext.Each(columns, ", ", quote) + ") " + query
	if slices.ContainsFunc(table.Columns,
		func(c schema.Column) bool { return c.Filled && slices.Contains(columns, c.Name) && factsOf(c).Identity }) {
		return "SET IDENTITY_INSERT " + name + " ON; " + insert + "; SET IDENTITY_INSERT " + name + " OFF"
	}
	return insert
}

func (e engine) Delete(table schema.Table, other, condition string, limit int) string {
	var top string
	if limit > 0 {
		top = fmt.Sprintf("TOP (%d) ", limit)
	}
	return fmt.Sprintf("DELETE %st FROM %s AS t WHERE EXISTS (SELECT 1 FROM %s WHERE %s)", top, e.QuoteTable(table.Name),
		other, condition)
}

func (e engine) Stage(ctx context.Context, c sqlsink.Conn, s sqlsink.Staging) error {
	if err := copyIn(ctx, c, s); err != nil {
		c.Discard() // it may be in the middle of a packet; the server rolls back once it is closed
		return fmt.Errorf("copying rows to the server: %w", err)
	}
	return e.checkStaged(ctx, c, s)
}

func copyIn(ctx context.Context, c sqlsink.Conn, s sqlsink.Staging) error {
	names, encoders := make([]string, len(s.Vectors)), make([]encoder, len(s.Vectors))
	for i, v := range s.Vectors {
		names[i], encoders[i] = fmt.Sprint("c", i), encoderFor(v.Type(), s.Columns[i].Type, s.Matched[i])
	}
	if s.Steps != nil {
		names = append(names, "step")
	}
	bulk, err := c.PrepareContext(ctx, tds.CopyIn(s.Table, tds.BulkOptions{KeepNulls: true, Tablock: true}, names...))
	if err != nil {
		return err
	}
	defer bulk.Close()
	values := make([]any, len(names))
	for n, row := range s.Rows {
		for i, v := range s.Vectors {
			values[i] = nil
			if !v.Null(row) {
				values[i] = encoders[i](v, row)
			}
		}
		if s.Steps != nil {
			values[len(s.Vectors)] = int64(s.Steps[n])
		}
		if _, err := bulk.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	result, err := bulk.ExecContext(ctx) // ends the copy
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n != int64(len(s.Rows)) {
		return cmp.Or(err, fmt.Errorf("it took %d of %d", n, len(s.Rows)))
	}
	return nil
}

// changedValue says that some staged value would not come back from its column as it went in.
type changedValue struct{ column, reason string }

func (c *changedValue) Error() string { return fmt.Sprintf("column %s: %s", quote(c.column), c.reason) }

// checkStaged asks the server about the columns that change text without a word, since only it knows its code pages.
func (e engine) checkStaged(ctx context.Context, c sqlsink.Conn, s sqlsink.Staging) error {
	for i, target := range s.Columns {
		staged, v := fmt.Sprint("c", i), s.Vectors[i]
		var stored, reason string
		switch f := factsOf(target); {
		case f.Base == "xml":
			stored, reason = "CAST("+staged+" AS xml)", "an xml column would spell it in another way: make the column nvarchar(max)"
		case inBytes(target) && slices.ContainsFunc(s.Rows,
			func(row int) bool { return !v.Null(row) && !ascii(textOf(v, row)) }):
			stored = "CAST(" + staged + " AS " + typeWithArguments("varchar", cmp.Or(capacity(target), -1), 0, 0) + ")"
			reason = "does not fit " + target.TypeName + " in the code page of " + f.Collation +
				": make the column nvarchar"
		default:
			continue
		}
		exact := func(value string) string { return e.Exact(value, v.Type(), target) }
		changed, err := c.Strings(ctx, "SELECT TOP (1) 'changed' FROM "+s.Table+" WHERE "+exact(stored)+" <> "+exact(staged))
		if err != nil {
			return err
		} else if len(changed) > 0 {
			return &changedValue{target.Name, reason}
		}
	}
	return nil
}

func ascii(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}
