package bigquery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	bq "cloud.google.com/go/bigquery"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/statestore"
	"github.com/driftgate/driftgate/sinks/state"
)

// Two transactions that change rows of one table cancel each other, so every target table has a state table of its
// own. Transactions that only insert do not conflict, so all reports can share the ledger and the common table.
const (
	commonTable    = "state"  // floors, the outbox, and whatever else belongs to no one table
	ledgerTable    = "ledger" // reports, which only ever grow in number
	ownTablePrefix = "state_"
	// guardKey is the row that every state table is made with. Two transactions that only
	// insert the same key would both commit, so they update this row too.
	guardKey = ""
)

var stateSchema = bq.Schema{
	{Name: "key", Type: bq.StringFieldType}, {Name: "version", Type: bq.IntegerFieldType},
	{Name: "value", Type: bq.StringFieldType},
}

// ownTable names the state table of the target table with that state.TableID.
func ownTable(id string) string {
	const maxReadable = 200
	plain, sum := notInName.ReplaceAllString(id, "_"), sha256.Sum256([]byte(id))
	return fmt.Sprintf("%s%.*s%x", ownTablePrefix, maxReadable, plain, sum[:8])
}

// ownTableFor names one more table of the state dataset that belongs to a target table.
func (s *sink) ownTableFor(purpose string, table schema.Name) schema.Name {
	return s.inStateDataset(purpose + "_" + strings.TrimPrefix(ownTable(state.TableID(table)), ownTablePrefix))
}

// stateTableOf returns the name of the state table in which a key is stored.
func stateTableOf(key string) string {
	switch owner := state.Owner(key); {
	case strings.HasPrefix(key, state.Ledgers):
		return ledgerTable
	case owner == "", strings.HasPrefix(key, state.Outbox):
		return commonTable
	default:
		return ownTable(owner)
	}
}

func (s *sink) inStateDataset(table string) schema.Name {
	return schema.Name{Schema: s.stateDataset, Table: table}
}

// List implements state.Source.
func (s *sink) List(ctx context.Context, prefix string) ([]state.Entry, error) {
	return s.guard.List(ctx, prefix)
}

func (s *sink) readState(ctx context.Context, prefix string) ([]state.Entry, error) {
	tables := []string{stateTableOf(prefix)}
	if slices.Contains([]string{state.Tables, state.Lanes, state.Journals}, prefix) {
		all, err := s.tablesIn(ctx, s.stateDataset)
		if err != nil && !isMissing(err) {
			return nil, classify(err)
		}
		tables = slices.DeleteFunc(all, func(name string) bool { return !strings.HasPrefix(name, ownTablePrefix) })
	}
	const maxReaders = 16
	found := make([][][]bq.Value, len(tables))
	readers, reading := errgroup.WithContext(ctx)
	readers.SetLimit(maxReaders)
	for i, table := range tables {
		readers.Go(func() (err error) {
			found[i], err = s.stateRows(reading, s.inStateDataset(table), prefix)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, fmt.Errorf("reading the state in the dataset %s: %w", s.stateDataset, err)
	}
	rows := slices.Concat(found...)
	if len(rows) == 0 {
		// Most state tables are made only when they are needed. The common one tells whether there is any state at all.
		common, err := s.metadata(ctx, s.inStateDataset(commonTable))
		if err != nil {
			return nil, err
		}
		if common == nil {
			s.made.Clear()
			return nil, statestore.ErrMissing
		}
	}
	var entries []state.Entry
	for _, row := range rows {
		key, _ := row[0].(string)
		version, _ := row[1].(int64)
		value, _ := row[2].(string)
		if key != guardKey && strings.HasPrefix(key, prefix) {
			entries = append(entries, state.Entry{Key: key, Version: version, Value: []byte(value)})
		}
	}
	slices.SortFunc(entries, func(a, b state.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, nil
}

// stateRows returns at least the rows under a prefix. It lists the whole table, which is free, whereas a query is
// billed for 10 MB or more. Only the ledger, which is seldom read, is too large to list.
func (s *sink) stateRows(ctx context.Context, table schema.Name, prefix string) ([][]bq.Value, error) {
	if table.Table == ledgerTable {
		if found, err := s.metadata(ctx, table); found == nil {
			return nil, err
		}
		return s.read(ctx, ledgerSQL(table), bq.QueryParameter{Name: "prefix", Value: prefix})
	}
	found, err := withTimeout(ctx, callTimeout, func(ctx context.Context) ([][]bq.Value, error) {
		listing := s.table(table).Read(ctx)
		listing.Schema = stateSchema // This saves the call that would fetch it.
		return allRows(listing)
	})
	if isMissing(err) {
		s.made.Delete(table.Table)
		return nil, nil
	}
	return found, classify(err)
}

func ledgerSQL(ledger schema.Name) string {
	return "SELECT key, version, value FROM " + quoteTable(ledger) + " WHERE STARTS_WITH(key, @prefix)"
}

// ensureState is called before each write. It makes those of the state tables that are missing, if the guard allows a
// write.
func (s *sink) ensureState(ctx context.Context, tables ...string) error {
	if err := s.prepareWrite(ctx); err != nil {
		return err
	}
	for _, table := range tables {
		if table == commonTable {
			continue // Only the guard may make that one.
		}
		if err := s.ensureTable(ctx, table); err != nil {
			return fmt.Errorf("making the table %s: %w", s.inStateDataset(table), err)
		}
	}
	return nil
}

// prepareWrite lets only one of this process's writers create the state, since their jobs would cancel each other.
func (s *sink) prepareWrite(ctx context.Context) error {
	if !s.guard.Stamped() {
		unlock, err := s.locks.Lock(ctx, "making the state")
		if err != nil {
			return err
		}
		defer unlock()
	}
	return s.guard.PrepareWrite(ctx)
}

// createState makes the dataset and the common table, and stamps it.
func (s *sink) createState(ctx context.Context, stamp state.Update) error {
	if err := s.createStateDataset(ctx); err != nil {
		return err
	}
	if err := s.ensureTable(ctx, commonTable); err != nil {
		return err
	}
	_, err := s.runScript(ctx, s.updateScript(stamp))
	return err
}

func (s *sink) ensureTable(ctx context.Context, table string) error {
	unlock, err := s.locks.Lock(ctx, "making "+table)
	if err != nil {
		return err
	}
	defer unlock()
	if _, made := s.made.Load(table); made {
		return nil
	}
	found, err := s.metadata(ctx, s.inStateDataset(table))
	if found == nil && err == nil {
		err = s.createStateTable(ctx, table)
	}
	if err == nil {
		s.made.Store(table, true)
	}
	return err
}

// createStateSQL makes the table and its guard row in one step, so that two instances cannot leave two such rows.
func createStateSQL(table schema.Name) string {
	var clustering string
	if table.Table == ledgerTable {
		clustering = " CLUSTER BY key"
	}
	return "CREATE TABLE IF NOT EXISTS " + quoteTable(table) + clustering + " AS SELECT '" + guardKey +
		"' AS key, 1 AS version, '' AS value"
}

func (s *sink) createStateTable(ctx context.Context, table string) error {
	_, err := s.run(ctx, newName("state"), s.query(createStateSQL(s.inStateDataset(table))))
	if faultOf(err).reason == "duplicate" {
		return nil // Another instance has just made it.
	}
	return classify(err)
}

// createStateDataset makes the dataset if it is missing. It checks first, so that an existing dataset needs no
// privilege to create one.
func (s *sink) createStateDataset(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	dataset := s.client.Dataset(s.stateDataset)
	_, err := dataset.Metadata(ctx)
	if isMissing(err) {
		err = dataset.Create(ctx, &bq.DatasetMetadata{
			Location: s.location, Description: "driftgate's marks, holds and reports. Do not change.",
		})
	}
	if hasStatus(err, http.StatusConflict) {
		return nil
	}
	return classify(err)
}
