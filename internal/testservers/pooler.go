package testservers

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

// Pooler puts a real PgBouncer, in transaction mode, before the database at a URL, and returns the URL through it.
// It hands out its few connections in turn, so that one transaction seldom gets that of the last.
func Pooler(t testing.TB, database string) string {
	t.Helper()
	program := address(t, "DRIFTGATE_TEST_PGBOUNCER")
	through, err := url.Parse(database)
	must(t, err)
	listen := freeAddress(t)

	server := fmt.Sprintf("host=%s port=%s user=%s", through.Hostname(), through.Port(), through.User.Username())
	if password, ok := through.User.Password(); ok {
		server += " password=" + password
	}
	settings := fmt.Sprintf("[databases]\n%s = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"+
		"auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n", through.Path[1:], server, listen.Port)
	if os.Getuid() == 0 { // it refuses to run as root
		settings += "user = nobody\n"
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	must(t, os.WriteFile(file, []byte(settings), 0o600))
	start(t, listen, program, file)
	through.Host, through.RawQuery = listen.String(), "sslmode=disable"
	return through.String()
}
