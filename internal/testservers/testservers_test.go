package testservers

import (
	"fmt"
	"os"
	"testing"
)

// TestMain says what is skipped. `go test ./...` hides the output of a package that passes,
// so the notice goes to the go command's own standard error, or else to the terminal.
func TestMain(m *testing.M) {
	notice := ""
	if os.Getenv(PostgresVariable) == "" {
		notice += "skipped: the PostgreSQL suites; run scripts/test, or set " + PostgresVariable + "\n"
	}
	if os.Getenv(KafkaVariable) == "" {
		notice += "skipped: the Apache Kafka suite (the others use an embedded broker); run scripts/test, or set " + KafkaVariable + "\n"
	}
	for _, path := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"} {
		if info, err := os.Stat(path); notice == "" || err != nil || info.Mode().IsRegular() {
			continue // in a file, the go command would write over it
		}
		if out, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			fmt.Fprint(out, notice)
			notice, _ = "", out.Close()
		}
	}
	fmt.Print(notice)
	m.Run()
}

func TestAMissingServerSkipsUnlessItIsRequired(t *testing.T) {
	t.Setenv(KafkaVariable, "")
	for _, require := range []string{"", "1"} {
		t.Setenv(requireVariable, require)
		spy := &outcomes{TB: t}
		RealKafka(spy)
		if want := require != ""; spy.failed != want {
			t.Errorf("with %s=%q: failed is %v, want %v", requireVariable, require, spy.failed, want)
		}
	}
}

type outcomes struct {
	testing.TB
	failed bool
}

func (o *outcomes) Fatalf(string, ...any) { o.failed = true }
func (o *outcomes) Skipf(string, ...any)  {}
