// Package bigquery loads into BigQuery: a load job fills a staging table, and one
// transaction then moves the rows and the marks together.
package bigquery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/driftgate/driftgate/sinks/internal/lock"

	bq "cloud.google.com/go/bigquery"
	"golang.org/x/sync/semaphore"
	api "google.golang.org/api/bigquery/v2"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/journal"
	"github.com/driftgate/driftgate/sinks/internal/statestore"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	// callTimeout ends a call to the API, which the client would otherwise retry for ever.
	callTimeout = 30 * time.Second
	// maxJobs keeps hundreds of tables from all starting a job at once.
	maxJobs = 50
)

type sink struct {
	settings
	client  *bq.Client
	service *api.Service // This is for the calls that client lacks.
	journal journal.Journal[work]
	pacer   *pacer
	budget  *budget
	agenda  agenda
	jobs    *semaphore.Weighted // It limits the running jobs to maxJobs.
	// firstPause is how long to wait after a job has failed for a transient reason. It doubles each time.
	firstPause time.Duration

	guard   statestore.Guard
	locks   lock.Set // by state table
	made    sync.Map // the state tables known to exist
	waiting updates  // for the common state table
	// commonLock is held while the common state table is written. It is a channel so that a writer can wait for it
	// and for its own result at once.
	commonLock chan struct{}
}

// Open checks that the project answers, and that its state is of a known format. It creates nothing.
func Open(ctx context.Context, address string) (sinks.Sink, error) {
	s, err := connect(ctx, address)
	if err == nil {
		err = s.locate(ctx)
	}
	if err == nil {
		_, err = state.CheckFormat(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func connect(ctx context.Context, address string) (*sink, error) {
	settings, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	options, err := settings.clientOptions()
	if err != nil {
		return nil, err
	}
	s := &sink{
		settings:   settings,
		pacer:      newPacer(settings.loadsPerDay),
		budget:     newBudget(settings.bytesPerDay),
		jobs:       semaphore.NewWeighted(maxJobs),
		firstPause: time.Second,
	}
	s.agenda.waiting = map[string]agendaItem{}
	s.commonLock = make(chan struct{}, 1)
	s.guard = statestore.Guard{
		Name: "the state in the dataset " + s.stateDataset, Read: s.readState, Create: s.createState,
	}
	// Waiting for another instance's DDL only saves calls: it is safe to finish that DDL at any time.
	s.journal.Store, s.journal.Finish, s.journal.TakeoverTimeout = s, s.finish, 10*time.Second
	background := context.WithoutCancel(ctx) // The clients keep this context to renew their tokens.
	s.client, err = bq.NewClient(background, s.project, options...)
	if err != nil {
		return nil, err
	}
	s.service, err = api.NewService(background, options...)
	return s, err
}

// locate determines the location in which jobs run. A job can be looked up only there, and a transaction cannot span
// locations.
func (s *sink) locate(ctx context.Context) error {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, name := range []string{s.stateDataset, s.dataset} {
		if name == "" {
			continue
		}
		dataset, err := s.client.Dataset(name).Metadata(ctx)
		switch {
		case isMissing(err):
			continue
		case err != nil:
			return fmt.Errorf("looking at the dataset %s: %w", name, classify(err))
		case name == s.stateDataset && dataset.DefaultTableExpiration > 0:
			return fmt.Errorf("tables in the dataset %s expire, and driftgate's state must not: "+
				"remove its default_table_expiration_days", name)
		}
		s.location = cmp.Or(s.location, dataset.Location)
		if !strings.EqualFold(s.location, dataset.Location) {
			return fmt.Errorf("the dataset %s is in %s, not in %s: %s", name, dataset.Location, s.location, oneLocation)
		}
	}
	s.location = cmp.Or(s.location, "US")
	return nil
}

const oneLocation = "each location needs a connection of its own, with its own location and state_dataset"

func (s *sink) Close() error           { return s.client.Close() }
func (s *sink) Dialect() sinks.Dialect { return s.dialect }

func (s *sink) table(name schema.Name) *bq.Table {
	return s.client.Dataset(name.Schema).Table(name.Table)
}

// withTimeout makes a call to the API under a timeout.
func withTimeout[T any](ctx context.Context, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(ctx)
}
