package targets

import "github.com/driftgate/driftgate/sinks/postgres"

var postgresKind = kind{
	dialect: postgres.Dialect(), scheme: "postgres", example: "postgres://user:password@host:5432/database", open: byURL(postgres.Open), lacks: postgres.Lacks,
}
