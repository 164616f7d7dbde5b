package session

import (
	"context"

	"github.com/driftgate/driftgate/consumer/internal/dryrun"
	"github.com/driftgate/driftgate/sinks"
)

// WithoutWrites returns the configuration with nothing left in it that writes, and with deadlines.
func WithoutWrites(ctx context.Context, c Config) (Config, error) {
	c = WithDeadlines(c)
	var names []string
	for _, p := range c.Pipelines {
		names = append(names, p.Name)
	}
	dry := map[sinks.Sink]sinks.Sink{}
	for _, target := range Targets(c) {
		sink, err := dryrun.New(ctx, target, names)
		if err != nil {
			return c, err
		}
		dry[target] = sink
	}
	c.Register = false
	return withSinks(c, dry), nil
}
