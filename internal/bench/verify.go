package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/consumer"
)

// verifying measures `driftgate verify` of a merged table against the drain that has loaded it. A tenth of the keys
// shows whether its memory grows with the table.
func (b *bench) verifying(ctx context.Context) error {
	fmt.Println("| keys | verify | the load | ratio | peak memory of verify |\n|---|---|---|---|---|")
	for _, keys := range []int{b.rows / 10, b.rows} {
		err := b.withDatabase(ctx, func(db database) error {
			j := job{stream: stream{rows: keys}, target: db.url, merges: true}
			loaded, err := b.drain(ctx, j, nil)
			if err != nil {
				return err
			}
			if err := db.exec(ctx, "DELETE FROM t0 WHERE id = 1; UPDATE t0 SET note = 'changed' WHERE id = 2"); err != nil {
				return err
			}
			j.topic = b.topics[j.stream]
			verified, err := b.findsOneLostAndOneChanged(ctx, j)
			if err == nil {
				fmt.Printf("| %d | %.0f rows/s | %.0f rows/s | %.2f | %d MiB |\n",
					keys, verified.rate, loaded.rate, verified.rate/loaded.rate, verified.peak)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) findsOneLostAndOneChanged(ctx context.Context, j job) (result, error) {
	config, err := b.configure(j)
	if err != nil {
		return result{}, err
	}
	var out strings.Builder
	d, err := launch(ctx, []string{b.binary, "verify", "--config", config, "--output", "json"}, &out)
	if err != nil {
		return result{}, err
	}
	d.watch()
	var found struct{ Tables []consumer.Verified }
	if json.Unmarshal([]byte(out.String()), &found) != nil || len(found.Tables) != 1 {
		return result{}, fmt.Errorf("%w: %s", d.err, &d.log)
	}
	if t := found.Tables[0]; t.Rows != int64(j.rows-1) || t.Missing != 1 || t.Different != 1 || t.Extra+t.Unjudged != 0 {
		return result{}, fmt.Errorf("one row is lost and one changed, and verify says %s", &out)
	}
	return result{rate: float64(j.rows) / d.took.Seconds(), peak: d.peak}, nil
}
