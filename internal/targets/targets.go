// Package targets knows every kind of target by its name and its URL.
package targets

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/bigquery"
	"github.com/driftgate/driftgate/sinks/clickhouse"
	"github.com/driftgate/driftgate/sinks/mssql"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sinks/sqlite"
)

type opener func(ctx context.Context, address string) (sinks.Sink, error)

type kind struct {
	dialect        evolution.Dialect
	open, readOnly opener // nil for a kind that can only be planned for
	driver         string // for database/sql
}

var kinds = map[string]kind{
	"postgres":   {postgres.Dialect(), postgres.Open, postgres.Open, "pgx"},
	"sqlite":     {sqlite.Dialect(), sqlite.Open, sqlite.OpenReadOnly, "sqlite"},
	"mssql":      {dialect: mssql.Dialect()},
	"clickhouse": {dialect: clickhouse.Dialect()},
	"bigquery":   {dialect: bigquery.Dialect()},
}

var aliases = map[string]string{"postgresql": "postgres", "sqlite3": "sqlite", "sqlserver": "mssql"}

func kindOf(name string) (kind, bool) {
	name = strings.ToLower(name)
	k, ok := kinds[cmp.Or(aliases[name], name)]
	return k, ok
}

// Dialect returns the dialect of that name.
func Dialect(name string) (evolution.Dialect, error) {
	if k, ok := kindOf(name); ok {
		return k.dialect, nil
	}
	return nil, fmt.Errorf("must be one of %s", strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
}

// Target is a connection's URL. It prints without its secrets.
type Target struct {
	kind    kind
	address string
}

// Parse reads a URL. No error of it quotes the URL.
func Parse(rawURL string) (Target, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(rawURL), ":")
	k, known := kindOf(scheme)
	switch {
	case (known && k.open == nil) || strings.EqualFold(scheme, "kafka"):
		return Target{}, fmt.Errorf("loading into %s is not built yet: use postgres or sqlite", scheme)
	case !known || rest == "":
		return Target{}, errors.New("a target is postgres://user:password@host:5432/database or sqlite:PATH")
	case k.driver == "sqlite":
		return Target{k, strings.TrimPrefix(rest, "//")}, nil
	}
	address := "postgres:" + rest
	if parsed, err := url.Parse(address); err != nil || strings.Contains(parsed.Path+parsed.Fragment, "@") {
		// A stray character would make a part of the password look like the host or the database, and get it printed.
		return Target{}, errors.New("not a valid URL: percent-encode the special characters in its password")
	}
	return Target{k, address}, nil
}

// Dialect is the target's.
func (t Target) Dialect() evolution.Dialect { return t.kind.dialect }

// ID is the same for targets of the same URL. It has the secrets, and is not for printing.
func (t Target) ID() string { return t.address }

func (t Target) String() string {
	if parsed, err := url.Parse(t.address); err == nil && t.kind.driver != "sqlite" {
		return parsed.Scheme + "://" + parsed.Host + parsed.Path
	}
	return "sqlite:" + t.address
}

// Open connects. A target that is only to be read is not even created.
func (t Target) Open(ctx context.Context, readOnly bool) (sinks.Sink, error) {
	open := t.kind.open
	if readOnly {
		open = t.kind.readOnly
	}
	sink, err := open(ctx, t.address)
	if err != nil {
		return nil, fmt.Errorf("cannot use the target %s: %w", t, err)
	}
	return sink, nil
}

// DB opens the target for plain SQL.
func (t Target) DB() (*sql.DB, error) {
	if t.kind.driver == "sqlite" {
		return sql.Open(t.kind.driver, t.address+"?_pragma=busy_timeout(10000)")
	}
	return sql.Open(t.kind.driver, t.address)
}
