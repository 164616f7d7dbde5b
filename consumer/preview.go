package consumer

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/consumer/internal/dryrun"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks"
)

// Preview says what Drain would do, for the reports that keep accepts. It only
// reads: from Kafka, the registry and the targets.
func Preview(ctx context.Context, config Config, keep func(events.DriftReport) bool) (summary Summary, err error) {
	if config, err = config.dry(ctx); err != nil {
		return summary, err
	}
	err = config.withSession(ctx, func(s *session) error {
		s.draining, s.tally.keep = true, true
		if err := s.runPipelines(ctx); err != nil {
			return err
		}
		summary, err = s.summary(ctx, keep)
		return err
	})
	return summary, err
}

// dry returns the configuration with nothing left in it that writes.
func (c Config) dry(ctx context.Context) (Config, error) {
	var names []string
	for _, p := range c.Pipelines {
		names = append(names, p.Name)
	}
	dry := map[sinks.Sink]sinks.Sink{}
	for _, target := range c.targets() {
		sink, err := dryrun.New(ctx, target, names)
		if err != nil {
			return c, err
		}
		dry[target] = sink
	}
	c.Pipelines, c.Register = slices.Clone(c.Pipelines), false
	for i, p := range c.Pipelines {
		c.Pipelines[i].Sink = dry[p.Sink]
	}
	return c, nil
}
