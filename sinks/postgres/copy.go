package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
	"github.com/driftgate/driftgate/sinks/internal/sqltext"
)

// takesCopy starts the Native of a table that treats COPY as it does INSERT. A view or a foreign table does not, COPY
// ignores rules, and row-level security refuses it. Like our INSERT, COPY overrides an identity.
const takesCopy = "takes COPY"

func (engine) Copies(table schema.Table, columns []schema.Column) bool {
	return strings.HasPrefix(table.Native, takesCopy) && !slices.ContainsFunc(columns, needsCast)
}

// needsCast reports whether the column's binary form may differ from the one that copyEncoder writes.
func needsCast(c schema.Column) bool {
	if c.Native != "" || c.TypeName != typeName(c.Type) {
		return true
	}
	if c.Type.Kind != schema.Array {
		return false
	}
	// An array names the type of its elements, and these are sent as text.
	element := c.Type.Elem()
	return element.Kind == schema.JSON || (element.Length > 0 && !element.Padded)
}

func copyEncoder(source, target schema.Type) encoder {
	encode := encoderFor(source, target)
	if target.Kind != schema.JSON {
		return encode
	}
	const jsonbVersion = 1
	return func(out []byte, v *schema.Vector, i int) []byte { return encode(append(out, jsonbVersion), v, i) }
}

func (e engine) Copy(ctx context.Context, c sqlsink.Conn, table schema.Name, staging sqlsink.Staging) error {
	stream := &copyStream{Staging: staging,
		buffer: []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")}
	names := make([]string, len(staging.Columns))
	for i, column := range staging.Columns {
		names[i] = column.Name
		stream.encoders = append(stream.encoders, copyEncoder(staging.Vectors[i].Type(), column.Type))
	}
	statement := "COPY " + e.QuoteTable(table) + " (" + sqltext.QuoteAll(names) + ") FROM STDIN (FORMAT binary)"
	return c.Raw(func(driver any) error {
		_, err := wireOf(driver).CopyFrom(ctx, stream, carriesRows+statement)
		return err
	})
}

// copyStream encodes rows as they are read, so that the server works on some while we encode the next.
type copyStream struct {
	sqlsink.Staging
	encoders []encoder
	next     int
	buffer   []byte
	sent     int
}

func (s *copyStream) Read(p []byte) (int, error) {
	if s.sent == len(s.buffer) {
		s.buffer, s.sent = s.buffer[:0], 0
		for ; len(s.buffer) < len(p)/2 && s.next < len(s.Rows); s.next++ {
			s.encodeRow()
		}
		if len(s.buffer) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, s.buffer[s.sent:])
	s.sent += n
	return n, nil
}

func (s *copyStream) encodeRow() {
	out := binary.BigEndian.AppendUint16(s.buffer, uint16(len(s.Vectors)))
	for i, v := range s.Vectors {
		out = appendField(out, v, s.Rows[s.next], s.encoders[i])
	}
	s.buffer = out
}
