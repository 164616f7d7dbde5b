package bigquery

import (
	"testing"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

func TestRecovery(t *testing.T) {
	t.Parallel()
	sinktest.RunRecovery(t, func(t *testing.T) sinktest.Recovery {
		w := testservers.BigQuery(t)
		instance := func() *sink {
			s := open(t, w)
			s.firstPause = time.Second // Its retries must outlast a rival's transaction, even on a busy machine.
			return s
		}
		s, backup := instance(), w.Dataset+"_backup"
		copyDataset := func(from, to string) error {
			tables, err := s.tablesIn(t.Context(), from)
			if err != nil {
				return err
			}
			if err := w.Client.Dataset(to).Create(t.Context(), &bq.DatasetMetadata{Location: s.location}); err != nil {
				return err
			}
			for _, table := range tables {
				source, target := schema.Name{Schema: from, Table: table}, schema.Name{Schema: to, Table: table}
				statement := "CREATE TABLE " + quoteTable(target) + " AS SELECT * FROM " + quoteTable(source)
				if _, err := w.Query(t.Context(), statement); err != nil {
					return err
				}
			}
			return nil
		}
		read := func(table schema.Name, column schema.Column) ([]string, error) {
			return w.Query(t.Context(), "SELECT "+stored(column.Name)+" FROM "+quoteTable(table)+" AS t ORDER BY t.id")
		}
		return sinktest.Recovery{
			Target:  sinktest.Target{Sink: s, Schema: w.Dataset, Read: read},
			Open:    func() sinks.Sink { return instance() },
			Backup:  func() error { return copyDataset(s.stateDataset, backup) },
			Drop:    func() error { return w.Client.Dataset(s.stateDataset).DeleteWithContents(t.Context()) },
			Restore: func() error { return copyDataset(backup, s.stateDataset) },
		}
	})
}
