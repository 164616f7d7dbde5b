// Package session has the configuration, and what one use of it shares: the connections to Kafka, the outbox and the
// statistics. The daemon, a drain, a preview and each command have a session.
package session

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/outbox"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/sinks"
)

// Mode is what a session is for.
type Mode int

const (
	// Daemon loads until it is stopped, as a member of the consumer group.
	Daemon Mode = iota
	// Drain loads every partition up to where it ends at the start.
	Drain
	// Preview is a Drain that writes nothing. Its configuration must come from WithoutWrites.
	Preview
	// Command reads or changes the stored state, and reads no partition in order.
	Command
)

// StopsAtEnd reports whether loading ends where the partitions ended at the start.
func (m Mode) StopsAtEnd() bool { return m == Drain || m == Preview }

// Session is one use of a Config.
type Session struct {
	Config
	Mode    Mode
	Cluster source.Cluster
	Stats   *Stats
	Resyncs Resyncs

	outbox *outbox.Outbox // nil unless the session may write
}

// Offline returns a session that has no connection to Kafka.
func Offline(c Config, mode Mode) *Session {
	return &Session{Config: c, Mode: mode, Stats: newStats(c.Log, mode.StopsAtEnd())}
}

// With connects to Kafka, and calls use with a session that cannot write to it.
func With(ctx context.Context, c Config, mode Mode, use func(*Session) error) (err error) {
	s := Offline(c, mode)
	s.Cluster, err = Brokers(c).Connect(ctx)
	if err != nil {
		return err
	}
	defer s.Cluster.Close()
	return use(s)
}

// WithOutbox is like With, for a session that sends reports and dead letters. It makes their topics if need be.
func WithOutbox(ctx context.Context, c Config, mode Mode, use func(*Session) error) error {
	return With(ctx, c, mode, func(s *Session) (err error) {
		s.outbox, err = outbox.Open(ctx, c.Kafka, s.Cluster.Admin(), c.ReportsTopic, c.DeadLettersTopic, c.ReportsRegistry)
		if err != nil {
			return err
		}
		defer s.outbox.Close()
		return use(s)
	})
}

// GateEnv returns what the gates of a pipeline share.
func (s *Session) GateEnv(p Pipeline) *gate.Env {
	return &gate.Env{
		Sink: p.Sink, Labels: p.Labels, Preview: s.Mode == Preview, Observer: s.Stats, Logger: s.Log.With("pipeline", p.Name),
		Registry: plan.Registry{Client: s.Registry, Subject: s.Subject, Register: s.Register},
		NoResync: s.Resyncs.KnownAbsent, Lineage: s.Lineage, AmongOthers: len(s.Pipelines) > 1 || s.Narrowed,
		SendLetters: func(ctx context.Context, table string, letters iter.Seq[decode.Letter]) error {
			if s.Mode == Preview {
				return nil
			}
			return s.outbox.SendLetters(ctx, p.Name, table, letters)
		},
	}
}

// RelayReports sends the reports that wait in the targets' outboxes to the reports topic.
func (s *Session) RelayReports(ctx context.Context) (err error) {
	for _, sink := range Targets(s.Config) {
		err = errors.Join(err, s.outbox.Relay(ctx, sink))
	}
	if err != nil {
		return fmt.Errorf("relaying reports, which stay in the ledger: %w", err)
	}
	return nil
}

// FinishLoads has the targets move into their tables any committed rows that an interrupted load has left aside.
func (s *Session) FinishLoads(ctx context.Context) (err error) {
	for _, sink := range Targets(s.Config) {
		if finisher, ok := sink.(sinks.Finisher); ok {
			err = errors.Join(err, finisher.Finish(ctx))
		}
	}
	return err
}

// Reads reports whether a topic is one of a pipeline's. A pattern matches none that serves driftgate itself.
func (s *Session) Reads(p Pipeline, topic string) bool {
	ours := slices.Contains([]string{s.ReportsTopic, s.DeadLettersTopic, p.SignalTopic, p.NotificationTopic}, topic)
	return slices.Contains(p.Topics, topic) || (p.Pattern != nil && !ours && p.Pattern.MatchString(topic))
}

// DescribeTopics lists a pipeline's topics, each with its own error. Kafka leaves a topic that is denied or deleted
// out of the list that a pattern is matched against, so those that are known from before are asked for by name.
func (s *Session) DescribeTopics(ctx context.Context, p Pipeline, known []string) (map[string]source.Topic, error) {
	reads := func(topic string) bool { return s.Reads(p, topic) }
	names := slices.DeleteFunc(slices.Concat(p.Topics, known), func(topic string) bool { return !reads(topic) })
	if p.Pattern == nil {
		return s.Cluster.Topics(ctx, names, nil)
	}
	return s.Cluster.Topics(ctx, names, reads)
}

// ExistingTopics lists those of a pipeline's topics that exist, and fails if any of them cannot be used.
func (s *Session) ExistingTopics(ctx context.Context, p Pipeline) (map[string]source.Topic, error) {
	topics, err := s.DescribeTopics(ctx, p, nil)
	maps.DeleteFunc(topics, func(_ string, t source.Topic) bool { return t.Missing() })
	for _, t := range topics {
		err = errors.Join(err, t.Err)
	}
	return topics, err
}
