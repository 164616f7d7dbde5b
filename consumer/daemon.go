package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/events"
)

// Daemon is Run for a caller who wants to watch it, or to change its policy. Its methods are safe for concurrent use.
type Daemon struct {
	config  Config
	running chan struct{} // closed once session and pipelines are set

	session   *session
	pipelines []*pipeline

	surveying sync.Mutex
	view      view
}

// NewDaemon connects to nothing.
func NewDaemon(config Config) *Daemon { return &Daemon{config: config, running: make(chan struct{})} }

// Run is the function Run. It may be called once.
func (d *Daemon) Run(ctx context.Context) error {
	return d.config.impatient().withSession(ctx, func(s *session) error {
		s.daemon = d
		return s.load(ctx)
	})
}

func (d *Daemon) started(s *session, pipelines []*pipeline) {
	d.session, d.pipelines = s, pipelines
	close(d.running)
}

func (d *Daemon) isRunning() bool {
	select {
	case <-d.running:
		return true
	default:
		return false
	}
}

// await reports whether the daemon has started before ctx ended.
func (d *Daemon) await(ctx context.Context) bool {
	select {
	case <-d.running:
	case <-ctx.Done():
	}
	return d.isRunning()
}

// Reload gives the pipelines of these names their Router and MaxTables. A Router must choose the
// same tables as before. Each pipeline takes its own once it is not waiting for its target.
func (d *Daemon) Reload(ctx context.Context, pipelines []Pipeline) {
	if !d.await(ctx) {
		return
	}
	for _, next := range pipelines {
		for i, p := range d.config.Pipelines {
			if p.Name == next.Name {
				d.pipelines[i].reloaded.Store(&next)
			}
		}
	}
}

// Counts costs no query.
func (d *Daemon) Counts() []Counts {
	if !d.isRunning() {
		return nil
	}
	return d.session.tally.counts()
}

// Unready says why this instance does not move, a line for each pipeline that does not. It costs no query.
func (d *Daemon) Unready() (reasons []string) {
	if !d.isRunning() {
		return []string{"connecting to Kafka"}
	}
	for i, p := range d.config.Pipelines {
		if reason := d.pipelines[i].stuck(d.session.tally.lastCommit(p.Name)); reason != "" {
			reasons = append(reasons, fmt.Sprintf("pipeline %s: %s", p.Name, reason))
		}
	}
	return reasons
}

// Survey is where all tables stand, whichever instance loads them.
type Survey struct {
	Tables []TableStatus
	// Unrelayed counts each pipeline's reports that have yet to reach the reports topic.
	Unrelayed map[string]int
	// Failure is why some of it is missing, or is as an earlier survey found it.
	Failure error
}

// SurveyEvery is the least time that should pass between surveys, for the targets' sake.
func (d *Daemon) SurveyEvery() time.Duration {
	const polls = 2
	return polls * paced(tendEvery, d.config.targets()...)
}

// Survey is Status over the daemon's connections. A target that does not answer keeps the tables that it had, so that no hold is lost from sight.
func (d *Daemon) Survey(ctx context.Context) Survey {
	const patience = 10 * time.Second
	if !d.await(ctx) {
		return Survey{Failure: ctx.Err()}
	}
	d.surveying.Lock()
	defer d.surveying.Unlock()
	var failure error
	ask := func(whom string, read func(context.Context) error) {
		ctx, cancel := context.WithTimeout(ctx, max(patience, d.SurveyEvery()))
		defer cancel()
		if err := read(ctx); err != nil {
			failure = errors.Join(failure, fmt.Errorf("asking %s: %w", whom, err))
		}
	}
	for _, sink := range d.config.targets() {
		ask("the target", func(ctx context.Context) error { return d.view.readTarget(ctx, d.config, sink) })
	}
	ask("Kafka", func(ctx context.Context) error { return d.view.readKafka(ctx, d.session) })
	survey := Survey{Tables: d.view.statuses(d.config), Unrelayed: map[string]int{}, Failure: failure}
	for _, p := range d.config.Pipelines {
		survey.Unrelayed[p.Name] = d.view.stored[p.Name].unrelayed
	}
	return survey
}

// Ledger is History for a table of a survey.
func (d *Daemon) Ledger(ctx context.Context, t TableStatus) ([]events.DriftReport, error) {
	at := slices.IndexFunc(d.config.Pipelines, func(p Pipeline) bool { return p.Name == t.Pipeline })
	if at < 0 || t.ledger == "" {
		return nil, nil
	}
	return readLedger(ctx, d.config.Pipelines[at].Sink, t.ledger)
}
