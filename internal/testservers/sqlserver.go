package testservers

import (
	"context"
	"database/sql"
	"net/url"
	"os"
	"sync"
	"testing"

	_ "github.com/microsoft/go-mssqldb" // the driver "sqlserver"
)

// SQLServerVariable is a URL whose login may create databases. scripts/with-servers has no such server to start.
const SQLServerVariable = "DRIFTGATE_TEST_SQLSERVER"

// oneAtATime is held to make or drop a database, which locks the one that it is copied from.
var oneAtATime sync.Mutex

// SQLServer returns the URL of an empty database. Without a server it skips the test, even where the others are required.
func SQLServer(t testing.TB) string {
	t.Helper()
	server := os.Getenv(SQLServerVariable)
	if server == "" {
		t.Skipf("NOT RUN: needs a SQL Server, whose URL goes in %s", SQLServerVariable)
	}
	parsed, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s is not a URL", SQLServerVariable)
	}
	admin := func(statement string) error {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		db, err := sql.Open("sqlserver", server)
		if err != nil {
			return err
		}
		defer db.Close()
		_, err = db.ExecContext(context.WithoutCancel(t.Context()), statement)
		return err
	}
	name := Name()
	if err := admin("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := admin("DROP DATABASE " + name); err != nil { // a session that was closed may take a moment to end
			t.Logf("database %s is left behind: %v", name, err)
		}
	})
	settings := parsed.Query()
	settings.Set("database", name)
	parsed.RawQuery = settings.Encode()
	return parsed.String()
}
