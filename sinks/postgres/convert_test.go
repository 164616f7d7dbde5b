package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/internal/retype"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// convertOnline converts column s to bigint as if the rewrite in place had overrun the budget.
func (d database) convertOnline(ctx context.Context, using string, progress sinks.Progress) error {
	d.must(d.sink.Record(d.t.Context(), nil))
	seen, err := d.sink.Inspect(d.t.Context(), tableT)
	d.must(err)
	from, _ := seen.Column("s")
	column := retype.Column{From: from, To: Dialect().Store(system.Column("s", "bigint", true)), Using: using}
	c := retype.Conversion{Seen: seen, Columns: []retype.Column{column}, Budget: time.Minute}
	return retype.Of(d.sink).Convert(ctx, c, progress, func(sql []string, write func(state.Update) error) error {
		if !strings.Contains(strings.Join(sql, ""), copyTrigger) {
			return sinks.ErrOverrun
		}
		return write(nil)
	})
}

const textTable = `
CREATE TABLE t (id serial PRIMARY KEY, seq int, n int, s text UNIQUE); COMMENT ON COLUMN t.s IS 'a code'; GRANT SELECT (s), INSERT ON t TO PUBLIC;
INSERT INTO t (s) SELECT nullif(i, 7) FROM generate_series(1, 3000) i; CREATE VIEW v AS SELECT s FROM t`

func TestAnOnlineConversionResumesAtEveryStepAndEqualsAPlainAlter(t *testing.T) {
	t.Parallel()
	online, plain := newDatabase(t), newDatabase(t)
	online.exec(textTable)
	plain.exec(textTable)
	write := func(d database, i int) {
		d.exec(fmt.Sprintf("INSERT INTO t (s) VALUES ('-%[1]d'); UPDATE t SET s = NULL WHERE id = 100 + %[1]d; UPDATE t SET s = '9000%[1]d' WHERE id = 3000 - %[1]d", i))
	}
	writes, stoppedAt := 0, map[string]bool{}
	for err := context.Canceled; err != nil; {
		ctx, cancel := context.WithCancel(t.Context())
		err = online.convertOnline(ctx, "", func(step string, done float64) {
			writes++
			write(online, writes)
			if place := fmt.Sprintf("%s %.0f", step, done); !stoppedAt[place] {
				stoppedAt[place] = true
				cancel()
			}
		})
		if err != nil && ctx.Err() == nil {
			t.Fatal(err)
		}
		cancel()
	}
	for i := 1; i <= writes; i++ {
		write(plain, i)
	}
	plain.exec("DROP VIEW v; ALTER TABLE t ALTER s TYPE bigint USING s::bigint; CREATE VIEW v AS SELECT s FROM t")
	const sum = "SELECT sum(s)::text FROM v"
	if got, want := online.query(everything)+online.query(sum), plain.query(everything)+plain.query(sum); got != want || len(stoppedAt) < 4 {
		t.Errorf("stopped at %v; online:\n%s\n\nplain:\n%s", stoppedAt, got, want)
	}
}

func TestAnOnlineConversionThatMeetsAnUnfitValueLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"0150", "secret"} {
		d := newDatabase(t)
		d.exec(textTable + "; UPDATE t SET s = '" + value + "' WHERE id = 2900")
		before := d.query(everything)
		denied, ok := errors.AsType[*sinks.Denied](d.convertOnline(t.Context(), "", unwatched))
		if !ok || strings.Contains(denied.Reason, value) || d.query(everything) != before {
			t.Errorf("with %s: got %v, want a refusal without the value, and no change", value, denied)
		}
	}
}

func TestAnotherExpressionDoesNotResumeAConversion(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.exec(textTable)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := d.convertOnline(ctx, "-s::bigint", func(step string, _ float64) {
		if strings.HasPrefix(step, "building") {
			cancel()
		}
	})
	if err == nil {
		t.Fatal("the conversion was not stopped")
	}
	d.must(d.convertOnline(t.Context(), "s::bigint * 2", unwatched))
	if got := d.query("SELECT min(s) || ' ' || max(s) FROM t"); got != "2 6000" {
		t.Errorf("the values are %s", got)
	}
}
