package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

// Rows reach a statement as its parameters: one binary array for each column. Unlike a temporary table, that writes
// nothing to the catalog, keeps nothing in the session, and tells the planner how many rows there are.

// carriesRows starts each statement during which the server waits for rows, so that evictIfBusy can find it.
const carriesRows = "/* driftgate rows */ "

// A statement takes about so many bytes of rows, and the rest go to further ones. The first is small, because the server
// is idle while it is encoded. Fewer, larger statements are better where each reads the whole table.
const firstBoundBytes, boundBytes, boundBytesForScan = 512 << 10, 2 << 20, 32 << 20

// Bound unnests the arrays in a select list, where the server streams them; in FROM it would store them first.
//
// No array holds arrays of several lengths. So an array column is bound as three: whether each value is there, all
// their elements, and the number of the row that each element belongs to.
func (engine) Bound(s sqlsink.Staging) string {
	var unnested, columns, joins []string
	parameters := 0
	next := func() string {
		parameters++
		return "$" + strconv.Itoa(parameters)
	}
	for i, c := range s.Columns {
		name := "c" + strconv.Itoa(i)
		unnested = append(unnested, "unnest("+next()+") AS "+name)
		if c.Type.Kind != schema.Array {
			columns = append(columns, name)
			continue
		}
		columns = append(columns, fmt.Sprintf("CASE WHEN %s THEN coalesce(a%d.v, '{}') END AS %[1]s", name, i))
		joins = append(joins, fmt.Sprintf("LEFT JOIN (SELECT n, array_agg(e ORDER BY o) AS v FROM unnest(%s, %s) "+
			"WITH ORDINALITY AS u (e, n, o) GROUP BY n) AS a%d USING (n)", next(), next(), i))
	}
	if s.Steps != nil {
		unnested, columns = append(unnested, "unnest("+next()+") AS step"), append(columns, "step")
	}
	if len(joins) == 0 {
		return "(SELECT " + strings.Join(unnested, ", ") + ")"
	}
	return fmt.Sprintf("(SELECT %s FROM (SELECT %s, generate_series(1, cardinality($1)) AS n) AS r %s ORDER BY n)",
		strings.Join(columns, ", "), strings.Join(unnested, ", "), strings.Join(joins, " "))
}

func (engine) Run(ctx context.Context, c sqlsink.Conn, s sqlsink.Staging, statements []string) (affected int, err error) {
	if len(statements) == 0 {
		return 0, nil
	}
	err = eachBound(s, func(b bound, _ []int) error {
		for _, statement := range statements {
			result := b.run(ctx, c, statement)
			if result.Err != nil {
				return result.Err
			}
			affected += int(result.CommandTag.RowsAffected())
		}
		return nil
	})
	return affected, err
}

func (engine) Query(ctx context.Context, c sqlsink.Conn, s sqlsink.Staging, query string) (all [][]string, err error) {
	err = eachBound(s, func(b bound, _ []int) error {
		result := b.run(ctx, c, query)
		for _, row := range result.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				values[i] = string(value)
			}
			all = append(all, values)
		}
		return result.Err
	})
	return all, err
}

// bound is the parameters of one statement.
type bound []*array

func (b bound) run(ctx context.Context, c sqlsink.Conn, statement string) *pgconn.Result {
	values, oids := make([][]byte, len(b)), make([]uint32, len(b))
	for i, a := range b {
		values[i], oids[i] = a.bytes(), arrayOIDs[a.element]
	}
	result := &pgconn.Result{}
	result.Err = c.Raw(func(driver any) error {
		formats := []int16{pgtype.BinaryFormatCode}
		result = wireOf(driver).ExecParams(ctx, carriesRows+statement, values, oids, formats, nil).Read()
		return result.Err
	})
	return result
}

func wireOf(driver any) *pgconn.PgConn { return driver.(*stdlib.Conn).Conn().PgConn() }

// eachBound encodes the rows in order, and calls use with as many at a time as one statement takes. The next rows are
// encoded during each call, so that the server need not wait for them.
func eachBound(s sqlsink.Staging, use func(b bound, rows []int) error) error {
	limit, laterLimit := firstBoundBytes, boundBytes
	if s.Scans {
		limit, laterLimit = boundBytesForScan, boundBytesForScan
	}
	var using errgroup.Group
	var buffers [2]*rowBuffer
	for turn, from := 0, 0; from < len(s.Rows); turn, limit = 1-turn, laterLimit {
		if buffers[turn] == nil {
			buffers[turn] = newRowBuffer(s)
		}
		buffer := buffers[turn]
		rows := s.Rows[from:buffer.fill(s, from, limit)]
		from += len(rows)
		if err := using.Wait(); err != nil {
			return err
		}
		using.Go(func() error { return use(buffer.bound, rows) })
	}
	return using.Wait()
}

// rowBuffer encodes rows as the parameters of one statement.
type rowBuffer struct {
	bound     bound
	appenders []func(row int) // for each column
	steps     *array
}

func newRowBuffer(s sqlsink.Staging) *rowBuffer {
	r := &rowBuffer{}
	for i, v := range s.Vectors {
		r.appenders = append(r.appenders, r.bound.addColumn(v, s.Columns[i].Type))
	}
	if s.Steps != nil {
		r.steps = r.bound.add(pgtype.Int4OID)
	}
	return r
}

// fill replaces the buffer's rows with those from s.Rows[from] on, up to about limit bytes. It returns where they end.
func (r *rowBuffer) fill(s sqlsink.Staging, from, limit int) (end int) {
	for _, a := range r.bound {
		a.data, a.length = a.data[:arrayHeader], 0
	}
	for n := from; n < len(s.Rows); n++ {
		for _, appendCell := range r.appenders {
			appendCell(s.Rows[n])
		}
		if r.steps != nil {
			r.steps.appendInt32(s.Steps[n])
		}
		if r.bound.size() >= limit {
			return n + 1
		}
	}
	return len(s.Rows)
}

func (b bound) size() (bytes int) {
	for _, a := range b {
		bytes += len(a.data)
	}
	return bytes
}

func (b *bound) add(element uint32) *array {
	a := &array{element: element, data: make([]byte, arrayHeader)}
	*b = append(*b, a)
	return a
}

// addColumn adds the parameters that Bound expects for a column, and returns what appends a row's cell to them.
func (b *bound) addColumn(v *schema.Vector, target schema.Type) func(row int) {
	if target.Kind != schema.Array {
		values, encode := b.add(wireTypeOf(target).oid), encoderFor(v.Type(), target)
		return func(row int) { values.append(v, row, encode) }
	}
	present, elements, owners := b.add(pgtype.BoolOID), b.add(wireTypeOf(target.Elem()).oid), b.add(pgtype.Int4OID)
	encode := encoderFor(v.Type().Elem(), target.Elem())
	return func(row int) {
		present.append(v, row, func(out []byte, _ *schema.Vector, _ int) []byte { return append(out, 1) })
		if v.Null(row) {
			return
		}
		inner, from, to := v.Elements(row)
		for j := from; j < to; j++ {
			elements.append(inner, j, encode)
			owners.appendInt32(present.length)
		}
	}
}

// array is an array of one dimension in its binary form.
type array struct {
	element uint32 // the OID of its elements' type
	length  int32
	data    []byte // starts with room for the header
}

const arrayHeader = 5 * 4

func (a *array) append(v *schema.Vector, i int, encode encoder) {
	a.data = appendField(a.data, v, i, encode)
	a.length++
}

func (a *array) appendInt32(n int32) {
	a.data = binary.BigEndian.AppendUint32(appendInt32(a.data, 4), uint32(n))
	a.length++
}

func (a *array) bytes() []byte {
	appendArrayHeader(a.data[:0], a.element, a.length)
	return a.data
}

var arrayOIDs = map[uint32]uint32{
	pgtype.BoolOID:        pgtype.BoolArrayOID,
	pgtype.Int2OID:        pgtype.Int2ArrayOID,
	pgtype.Int4OID:        pgtype.Int4ArrayOID,
	pgtype.Int8OID:        pgtype.Int8ArrayOID,
	pgtype.NumericOID:     pgtype.NumericArrayOID,
	pgtype.Float4OID:      pgtype.Float4ArrayOID,
	pgtype.Float8OID:      pgtype.Float8ArrayOID,
	pgtype.TextOID:        pgtype.TextArrayOID,
	pgtype.BPCharOID:      pgtype.BPCharArrayOID,
	pgtype.ByteaOID:       pgtype.ByteaArrayOID,
	pgtype.DateOID:        pgtype.DateArrayOID,
	pgtype.TimeOID:        pgtype.TimeArrayOID,
	pgtype.TimestampOID:   pgtype.TimestampArrayOID,
	pgtype.TimestamptzOID: pgtype.TimestamptzArrayOID,
	pgtype.IntervalOID:    pgtype.IntervalArrayOID,
	pgtype.UUIDOID:        pgtype.UUIDArrayOID,
}
