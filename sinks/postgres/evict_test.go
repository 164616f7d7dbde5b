package postgres

import (
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/driftgate/driftgate/sinks"
)

func TestAnInstanceThatFrozeWhileItSentRowsLosesItsLocks(t *testing.T) {
	t.Parallel()
	// The last message of a whole statement is Sync, so the server waits for more after each of these.
	for name, message := range map[string]pgproto3.FrontendMessage{
		"parameters":         &pgproto3.Parse{Query: carriesRows + "INSERT INTO t SELECT unnest($1::int[])"},
		"copy":               &pgproto3.Query{String: carriesRows + "COPY t FROM STDIN"},
		"an earlier release": &pgproto3.Query{String: "COPY driftgate_stage FROM STDIN"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t)
			d.sink.(*sink).idleLimit = 0
			d.exec("CREATE TABLE t (id int)")
			frozen, err := pgx.Connect(t.Context(), d.url)
			d.must(err)
			defer func() { d.must(frozen.PgConn().Conn().Close()) }()
			_, err = frozen.Exec(t.Context(), "BEGIN; LOCK t IN ROW EXCLUSIVE MODE; CREATE TEMPORARY TABLE driftgate_stage (c0 int)")
			d.must(err)
			frozen.PgConn().Frontend().Send(message)
			d.must(frozen.PgConn().Frontend().Flush())
			err = sinks.ErrBusy
			for tries := 0; errors.Is(err, sinks.ErrBusy) && tries < 50; tries++ {
				err = d.alter("id int; n int", 100*time.Millisecond)
			}
			d.must(err)
		})
	}
}
