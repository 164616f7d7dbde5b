package bigquery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// script is a list of statements that take effect together.
type script struct {
	declarations []string
	functions    []string
	statements   []string
	parameters   []bq.QueryParameter
}

// String returns the script's SQL. A single statement gets no transaction, since BigQuery then queues it behind
// conflicting ones instead of cancelling it.
func (c script) String() string {
	if len(c.statements) == 1 && len(c.declarations)+len(c.functions) == 0 {
		return c.statements[0]
	}
	all := slices.Concat(c.declarations, c.functions,
		[]string{"BEGIN TRANSACTION"}, c.statements, []string{"COMMIT TRANSACTION"})
	return strings.Join(all, ";\n") + ";"
}

func (c *script) add(statements ...string) { c.statements = append(c.statements, statements...) }

// raiseIf ends the script, and so rolls it back, if a condition holds.
func (c *script) raiseIf(condition, message string) {
	c.add(fmt.Sprintf("IF %s THEN RAISE USING MESSAGE = '%s'; END IF", condition, message))
}

// bind returns the name by which the SQL refers to a value.
func (c *script) bind(value any) string {
	name := fmt.Sprint("p", len(c.parameters))
	c.parameters = append(c.parameters, bq.QueryParameter{Name: name, Value: value})
	return "@" + name
}

// runScript returns the bytes that the script was billed for, or 0 if BigQuery does not say.
func (s *sink) runScript(ctx context.Context, c script) (billed int64, err error) {
	if len(c.statements) == 0 {
		return 0, nil
	}
	job, err := s.runOwned(ctx, newName("commit"), s.query(c.String(), c.parameters...))
	if err != nil {
		return 0, classify(err)
	}
	return billOf(job), nil
}

// stateRow is an entry as a query parameter. An empty Value deletes the entry.
type stateRow struct {
	Key     string `bigquery:"key"`
	Version int64  `bigquery:"version"`
	Value   string `bigquery:"value"`
}

func byStateTable(u state.Update) map[string]state.Update {
	tables := map[string]state.Update{}
	for _, e := range u {
		tables[stateTableOf(e.Key)] = append(tables[stateTableOf(e.Key)], e)
	}
	return tables
}

// updateScript returns the script that writes u, or raises fencedMessage if u is out of date.
func (s *sink) updateScript(u state.Update) (c script) {
	tables := byStateTable(u)
	// The per-table state tables come first, since they are where a commit is fenced.
	for _, stateTable := range slices.Backward(slices.Sorted(maps.Keys(tables))) {
		var removed []string
		var reports, others []stateRow
		for _, e := range tables[stateTable] {
			switch row := (stateRow{e.Key, e.Version, string(e.Value)}); {
			case e.Value == nil && e.Version == state.AnyVersion:
				removed = append(removed, e.Key)
			case e.Value != nil && (stateTable == ledgerTable || strings.HasPrefix(e.Key, state.Outbox)):
				// A report needs no check: the table's record is in the same update, and ensures that its key is new.
				reports = append(reports, row)
			default:
				others = append(others, row)
			}
		}
		table := quoteTable(s.inStateDataset(stateTable))
		if len(others) > 0 {
			c.compareAndSet(table, append(others, stateRow{guardKey, state.AnyVersion, "{}"}))
		}
		if len(removed) > 0 {
			c.add("DELETE FROM " + table + " WHERE key IN UNNEST(" + c.bind(removed) + ")")
		}
		if len(reports) > 0 {
			c.add("INSERT INTO " + table + " (key, version, value) SELECT e.key, 1, e.value FROM UNNEST(" +
				c.bind(reports) + ") AS e")
		}
	}
	return c
}

func (c *script) compareAndSet(table string, entries []stateRow) {
	c.add(fmt.Sprintf(`MERGE %s AS t USING (SELECT e.key, e.version, e.value FROM UNNEST(%s) AS e) AS s ON t.key = s.key
WHEN MATCHED AND s.version = t.version AND s.value = '' THEN DELETE
WHEN MATCHED AND s.version IN (%[3]d, t.version) THEN UPDATE SET version = t.version + 1, value = s.value
WHEN NOT MATCHED AND s.version IN (%[3]d, 0) AND s.value != '' THEN INSERT (key, version, value) VALUES (s.key, 1, s.value)`,
		table, c.bind(entries), state.AnyVersion))
	if slices.ContainsFunc(entries, func(e stateRow) bool { return e.Version != state.AnyVersion }) {
		c.raiseIf(fmt.Sprint("@@row_count != ", len(entries)), fencedMessage)
	}
}

// commit writes u and runs rows, in one transaction. It returns what runScript does.
func (s *sink) commit(ctx context.Context, u state.Update, rows script) (billed int64, err error) {
	if err := s.ensureState(ctx, slices.Sorted(maps.Keys(byStateTable(u)))...); err != nil {
		return 0, err
	}
	c := s.updateScript(u)
	c.declarations, c.functions = rows.declarations, rows.functions
	c.add(rows.statements...)
	billed, err = s.runScript(ctx, c)
	if sinks.IsDenied(err) {
		s.made.Clear() // Somebody may have dropped a state table.
	}
	return billed, err
}

// Put implements journal.Store.
func (s *sink) Put(ctx context.Context, u state.Update) error {
	_, err := s.commit(ctx, u, script{})
	return err
}

// Record implements sinks.Sink.
func (s *sink) Record(ctx context.Context, u state.Update) error {
	own := slices.IndexFunc(u, func(e state.Entry) bool { return strings.HasPrefix(stateTableOf(e.Key), ownTablePrefix) })
	if own < 0 {
		return s.recordCommon(ctx, u)
	}
	unlock, err := s.locks.Lock(ctx, stateTableOf(u[own].Key))
	if err != nil {
		return err
	}
	defer unlock()
	return s.journal.Write(ctx, u, s.Put)
}

// updates is the queue of updates that wait to be written to the common state table.
type updates struct {
	mu    sync.Mutex
	queue []*queued
}

type queued struct {
	update state.Update
	done   chan error
}

func (w *updates) add(q ...*queued) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, q...)
}

// remove takes the matching updates out of the queue, and returns them.
func (w *updates) remove(match func(*queued) bool) (removed []*queued) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = slices.DeleteFunc(w.queue, func(q *queued) bool {
		matches := match(q)
		if matches {
			removed = append(removed, q)
		}
		return matches
	})
	return removed
}

// recordCommon queues u for the common state table. Whoever gets the lock writes all queued updates together, so that
// many pipelines cost no more statements than two do.
func (s *sink) recordCommon(ctx context.Context, u state.Update) error {
	mine := &queued{u, make(chan error, 1)}
	s.waiting.add(mine)
	for {
		select {
		case err := <-mine.done:
			return err
		case <-ctx.Done():
			s.waiting.remove(func(q *queued) bool { return q == mine })
			return ctx.Err()
		case s.commonLock <- struct{}{}:
			if len(mine.done) == 0 && ctx.Err() == nil {
				s.writeQueued(ctx)
			}
			<-s.commonLock
		}
	}
}

// writeQueued writes, in one commit, the queued updates that share no key. If that is fenced, it writes them one by
// one, so that only the outdated ones fail.
func (s *sink) writeQueued(ctx context.Context) {
	const maxEntries = 5000 // This is well within a request's 10 MB.
	var all state.Update
	keys := map[string]bool{}
	group := s.waiting.remove(func(q *queued) bool {
		if len(all) > maxEntries || slices.ContainsFunc(q.update, func(e state.Entry) bool { return keys[e.Key] }) {
			return false
		}
		for _, e := range q.update {
			all, keys[e.Key] = append(all, e), true
		}
		return true
	})
	err := s.Put(ctx, all)
	for _, q := range group {
		own := err
		if len(group) > 1 && errors.Is(err, sinks.ErrFenced) {
			own = s.Put(ctx, q.update)
		}
		if own != nil && ctx.Err() != nil {
			s.waiting.add(q) // Only the lock's holder was cancelled, so the next holder writes q.
		} else {
			q.done <- own
		}
	}
}
