package postgres

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/sinks"
)

// allTables describes every table, but for the order of its columns.
const allTables = `
WITH c AS (SELECT * FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p'))
SELECT concat_ws('|', relname, attname, format_type(atttypid, atttypmod), attnotnull,
  (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum))
  FROM pg_attribute JOIN c ON c.oid = attrelid WHERE attnum > 0 AND NOT attisdropped
UNION ALL SELECT concat_ws('|', pg_get_indexdef(indexrelid), indisvalid, (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = indexrelid))
  FROM pg_index JOIN c ON c.oid = indrelid
UNION ALL SELECT concat_ws('|', relname, conname, pg_get_constraintdef(k.oid), convalidated, conislocal, obj_description(k.oid, 'pg_constraint'))
  FROM pg_constraint k JOIN c ON c.oid = conrelid
UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
UNION ALL SELECT md5(string_agg(concat_ws('|', tableoid::regclass, id, n, region), ',' ORDER BY id)) FROM t ORDER BY 1`

func TestExpansionUnderForeignKeysAndPartitionsEqualsAPlainAlter(t *testing.T) {
	const (
		kinds = "CREATE TABLE kinds (n int PRIMARY KEY); INSERT INTO kinds SELECT generate_series(0, 9);"
		rows  = "INSERT INTO t SELECT i, nullif(i % 10, 0), i % 3 FROM generate_series(1, 3000) i;"
	)
	for name, tables := range map[string]string{
		"foreign keys": kinds + "CREATE TABLE t (id int PRIMARY KEY, n int REFERENCES kinds, region int NOT NULL, UNIQUE (id, region));" + rows + `
			CREATE TABLE child (parent int CONSTRAINT fk REFERENCES t ON DELETE CASCADE DEFERRABLE, region int); INSERT INTO child VALUES (5, 2), (6, 1);
			ALTER TABLE child ADD FOREIGN KEY (parent, region) REFERENCES t (id, region) MATCH FULL NOT VALID; COMMENT ON CONSTRAINT fk ON child IS 'its row';
			CREATE TABLE lines (parent int REFERENCES t) PARTITION BY HASH (parent);
			CREATE TABLE lines_0 PARTITION OF lines FOR VALUES WITH (MODULUS 1, REMAINDER 0); INSERT INTO lines VALUES (7)`,
		"a key to itself": "CREATE TABLE t (id int PRIMARY KEY, n int REFERENCES t, region int NOT NULL);" + rows,
		"partitions": kinds + `
			CREATE TABLE t (id int, n int DEFAULT 1 REFERENCES kinds CHECK (n < 100), region int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
			CREATE TABLE t_0 PARTITION OF t FOR VALUES IN (0); CREATE TABLE t_rest PARTITION OF t DEFAULT PARTITION BY LIST (region);
			CREATE TABLE t_1 PARTITION OF t_rest FOR VALUES IN (1); CREATE TABLE t_2 PARTITION OF t_rest FOR VALUES IN (2);
			CREATE INDEX ON t (n); CREATE INDEX only_here ON t_1 (id DESC); ALTER TABLE t_2 ADD CONSTRAINT own CHECK (id > -9000);` + rows,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			online, plain := newDatabase(t), newDatabase(t)
			online.exec(tables)
			plain.exec(tables)
			writes, stoppedAt := 0, map[string]bool{}
			for err := context.Canceled; err != nil; {
				ctx, cancel := context.WithCancel(t.Context())
				err = online.expandTo(ctx, "id bigint!; n bigint; region int!", func(step string, _ float64) {
					writes++
					write := fmt.Sprintf("INSERT INTO t VALUES (-%[1]d, 2, 1); UPDATE t SET region = 0, n = 3 WHERE id = 2000 + %[1]d", writes)
					online.exec(write)
					plain.exec(write)
					if !stoppedAt[step] {
						stoppedAt[step] = true
						cancel()
					}
				})
				if err != nil && ctx.Err() == nil {
					t.Fatal(err)
				}
				cancel()
			}
			plain.exec("ALTER TABLE t ALTER id TYPE bigint, ALTER n TYPE bigint")
			if got, want := online.query(allTables), plain.query(allTables); got != want {
				t.Errorf("online:\n%s\n\nplain:\n%s", got, want)
			}
		})
	}
}

func TestAPartitionKeyIsAnObstacle(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec("CREATE TABLE t (id int) PARTITION BY RANGE (id); CREATE TABLE t_all PARTITION OF t DEFAULT")
	d.expectDenied(d.expandTo(t.Context(), "id bigint", unwatched), "partition")
}

// A transaction that writes an order and then its lines locks the tables in the opposite order to one that writes a line.
func TestExpansionGetsItsLocksAmongWritersOfBothTables(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0); CREATE TABLE lines (parent int REFERENCES t)")
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	var writer errgroup.Group
	writer.Go(func() (err error) {
		for i := 0; err == nil && ctx.Err() == nil; i++ {
			_, err = d.ExecContext(t.Context(), []string{"UPDATE t SET n = n + 1; INSERT INTO lines VALUES (1)", "INSERT INTO lines VALUES (1)"}[i%2])
			time.Sleep(time.Millisecond)
		}
		return err
	})
	err := sinks.ErrBusy
	for errors.Is(err, sinks.ErrBusy) {
		err = d.expandTo(ctx, "id bigint!; n int", unwatched)
	}
	stop()
	d.must(errors.Join(err, writer.Wait()))
}
