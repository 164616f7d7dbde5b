// Package verify works out from the topics what tables should have at their marks, and compares that with what they
// have. It only reads, and the daemon may go on loading meanwhile.
//
// It takes four steps, and between them the rows wait on disk:
//
//  1. Scan each table, and read its marks before and after that (scan.go). The ledger tells which records never
//     loaded (past.go), and so does the dead-letter topic (letters.go).
//  2. Read each partition once, up to the later marks (topic.go). The daemon's own decoding, planning and batching turn
//     the records into changes (lane.go, rows.go).
//  3. Give every value a single spelling, and sort the stored rows and the changes by key (arrange.go).
//  4. Apply each key's changes, and compare the outcome with its stored row (keyed.go, keyless.go).
//
// Of some changes it is not known whether the scan saw their effect. A row counts as a difference only if it is wrong
// whichever of those took effect.
package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/status"
	"github.com/driftgate/driftgate/consumer/internal/verify/spill"
	"github.com/driftgate/driftgate/internal/readback"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// sortBudget is how many bytes of rows are sorted in memory at once.
const sortBudget = 24 << 20

// Options say what to verify, and how much to tell.
type Options struct {
	// Tables are named as in any command. With none, all that the pipelines have loaded are verified.
	Tables []string
	// Examples is how many differing rows of each table to describe. Their keys are given, and with Values their
	// other values too.
	Examples int
	Values   bool
	// Progress, if not nil, is called often, and so must be quick.
	Progress func(Progress)
}

// Progress is how far a step has come. Total is 0 if it is not known.
type Progress struct {
	Step        string
	Done, Total int64
}

// verification is one call of Run.
type verification struct {
	Options
	session *session.Session
	tables  []*table
	// scans has the table of each scan that has been kept. The rows of a scan that was repeated belong to none.
	scans   []*table
	letters letters
	// spool has the stored rows and the changes, as they were read, and spooled counts them.
	spool   spill.Spool
	spooled int64
	encoded []byte
}

// Run verifies the tables. One that cannot be checked is no error: its result says why.
func Run(ctx context.Context, config session.Config, options Options) (results []Result, err error) {
	err = session.With(ctx, session.WithDeadlines(config), session.Command, func(s *session.Session) error {
		v := &verification{Options: options, session: s}
		if err := v.findTables(ctx, config); err != nil {
			return err
		}
		if err := errors.Join(v.run(ctx), v.spool.Close()); err != nil {
			return err
		}
		results = make([]Result, len(v.tables))
		for i, t := range v.tables {
			results[i] = t.result()
		}
		return nil
	})
	return results, err
}

func (v *verification) run(ctx context.Context) error {
	replayed, err := readReceipts(ctx, v.session.Pipelines)
	if err != nil {
		return err
	}
	for _, t := range v.tables {
		if err := v.scan(ctx, t); err != nil {
			return err
		}
	}
	if err := v.readLetters(ctx, replayed); err != nil {
		return err
	}
	if err := v.readTopics(ctx); err != nil {
		return err
	}
	for _, t := range v.tables {
		t.settle()
	}
	sorter := spill.NewSorter(sortBudget)
	sorted, err := v.arrange(ctx, sorter)
	if err == nil {
		err = v.compare(ctx, sorter, sorted)
	}
	return errors.Join(err, sorter.Close())
}

// findTables lists each table once, however many pipelines load it. direct has the sinks without target_timeout, which
// a scan of a large table would overrun.
func (v *verification) findTables(ctx context.Context, direct session.Config) error {
	found, err := v.namedTables(ctx)
	if err != nil {
		return err
	}
	type identity struct {
		sink sinks.Sink
		id   string
	}
	listed := map[identity]bool{}
	for _, stored := range found {
		name, p := stored.TargetName(), stored.Pipeline
		if id := (identity{p.Sink, state.TableID(name)}); name.Table != "" && !listed[id] {
			listed[id] = true
			i := slices.IndexFunc(direct.Pipelines, func(other session.Pipeline) bool { return other.Name == p.Name })
			scanner, _ := direct.Pipelines[i].Sink.(readback.Scanner)
			v.tables = append(v.tables, &table{name: name, pipeline: p.Name, sink: p.Sink, scanner: scanner})
		}
	}
	if len(v.tables) == 0 {
		return errors.New("there is no table to verify: check that the configuration is the daemon's")
	}
	return nil
}

func (v *verification) namedTables(ctx context.Context) (all []status.Table, err error) {
	if len(v.Tables) == 0 {
		return status.Tables(ctx, v.session.Pipelines)
	}
	for _, name := range v.Tables {
		found, err := status.Find(ctx, v.session.Pipelines, name)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// keep adds a stored row or a change to the spool.
func (v *verification) keep(c *change) error {
	v.encoded = c.encode(v.encoded[:0])
	v.spooled++
	return v.spool.Add(v.encoded)
}

// tell reports progress now and then, and returns the context's error at those times.
func (v *verification) tell(ctx context.Context, step string, done, total int64) error {
	const every = 4096
	if done%every != 0 {
		return nil
	}
	if v.Progress != nil {
		v.Progress(Progress{step, done, total})
	}
	return ctx.Err()
}
