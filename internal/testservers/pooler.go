package testservers

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Pooler puts a real PgBouncer, in transaction mode, before the database at a URL, and returns the URL through it.
// It hands out its few connections in turn, so that one transaction seldom gets that of the last.
func Pooler(t testing.TB, database string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program := address(t, "DRIFTGATE_TEST_PGBOUNCER")
	through, err := url.Parse(database)
	must(err)
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(err)
	listen := free.Addr().(*net.TCPAddr)
	must(free.Close())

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
	must(os.WriteFile(file, []byte(settings), 0o600))
	pooler := exec.CommandContext(t.Context(), program, file)
	must(pooler.Start())
	t.Cleanup(func() { _ = pooler.Wait() }) // the end of the test has killed it
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listen.String())
		if err == nil {
			must(conn.Close())
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	through.Host, through.RawQuery = listen.String(), "sslmode=disable"
	return through.String()
}
