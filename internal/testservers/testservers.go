// Package testservers gives tests and benchmarks the servers that the environment names.
package testservers

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/driftgate/driftgate/internal/sandbox"
	"github.com/driftgate/driftgate/schema"
)

// The variables that scripts/with-servers and scripts/test set.
const (
	PostgresVariable = "DRIFTGATE_TEST_POSTGRES" // a URL whose user may create databases and roles
	KafkaVariable    = "DRIFTGATE_TEST_KAFKA"    // host:port
	requireVariable  = "DRIFTGATE_TEST_REQUIRE_SERVERS"
)

// Name returns a name that no other database, role or topic has.
func Name() string { return "dg_" + strings.ToLower(rand.Text()[:12]) }

func required() bool { return os.Getenv(requireVariable) != "" }

func address(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" && required() {
		t.Fatalf("%s is not set", variable)
	}
	if value == "" {
		t.Skipf("needs a real server: run scripts/test, or set %s", variable)
	}
	return value
}

// Started returns the folder in which scripts/with-servers has set a server up. It skips the test if the server is somebody's own.
func Started(t testing.TB, server string) string {
	t.Helper()
	folder := os.Getenv("DRIFTGATE_TEST_SCRIPTS")
	if _, err := os.Stat(filepath.Join(folder, "restart-"+server)); err != nil {
		t.Skipf("needs the %s that scripts/test starts, with its users", server)
	}
	return folder
}

// NewDatabase makes an empty database on the server at a URL, and returns its own URL.
func NewDatabase(ctx context.Context, server string) (address string, drop func() error, err error) {
	parsed, err := url.Parse(server)
	if err != nil {
		return "", nil, err
	}
	admin := func(statement string) error {
		db, err := sql.Open("pgx", server)
		if err != nil {
			return err
		}
		defer db.Close()
		_, err = db.ExecContext(context.WithoutCancel(ctx), statement)
		return err
	}
	name := Name()
	parsed.Path = "/" + name
	return parsed.String(), func() error { return admin("DROP DATABASE " + name + " WITH (FORCE)") }, admin("CREATE DATABASE " + name)
}

// Postgres returns the URL of an empty database, or skips the test.
func Postgres(t testing.TB) string {
	t.Helper()
	database, drop, err := NewDatabase(t.Context(), address(t, PostgresVariable))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := drop(); err != nil {
			t.Error(err)
		}
	})
	return database
}

// ReadPostgres returns a column's values in order of the column id, each as the JSON that an event would have.
func ReadPostgres(ctx context.Context, database string, table schema.Name, column schema.Column) ([]string, error) {
	conn, err := pgx.Connect(ctx, database+"&intervalstyle=iso_8601&timezone=UTC&default_query_exec_mode=exec")
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx) //nolint:errcheck // all has been read
	value := pgx.Identifier{column.Name}.Sanitize()
	if column.Type.Kind == schema.Bytes {
		value = "encode(" + value + ", 'base64')"
	}
	rows, _ := conn.Query(ctx, "SELECT coalesce(to_json("+value+")::text, 'null') FROM "+pgx.Identifier{table.Schema, table.Table}.Sanitize()+" ORDER BY id")
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// RealKafka returns the address of an Apache Kafka broker, or skips the test.
func RealKafka(t testing.TB) string {
	t.Helper()
	return address(t, KafkaVariable)
}

// Kafka returns RealKafka where there is one, and else an embedded broker.
func Kafka(t testing.TB) string {
	t.Helper()
	if os.Getenv(KafkaVariable) != "" || required() {
		return RealKafka(t)
	}
	return Sandbox(t).Broker
}

// Sandbox starts an embedded broker and registry.
func Sandbox(t testing.TB) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start(t.Context(), "127.0.0.1:0", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := box.Close(); err != nil {
			t.Error(err)
		}
	})
	return box
}
