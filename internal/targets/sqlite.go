package targets

import (
	"context"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sqlite"
)

var sqliteKind = kind{
	dialect: sqlite.Dialect(), example: "sqlite:PATH",
	lacks: func(_ context.Context, path string, _ sinks.Scope) ([]sinks.Lack, error) { return sqlite.Lacks(path) },
	open: func(ctx context.Context, path string, use Use) (sinks.Sink, error) {
		if use.ReadOnly {
			return sqlite.OpenReadOnly(ctx, path)
		}
		return sqlite.Open(ctx, path)
	},
}
