package testservers

import (
	"bytes"
	"context"
	"net"
	"os/exec"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeAddress(t testing.TB) *net.TCPAddr {
	t.Helper()
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	return free.Addr().(*net.TCPAddr)
}

// start returns once a program listens. It runs until the test's later cleanups are done.
func start(t testing.TB, listen *net.TCPAddr, program string, args ...string) {
	t.Helper()
	ctx, kill := context.WithCancel(context.WithoutCancel(t.Context()))
	var output bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, time.Second
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := command.Run(); ctx.Err() == nil {
			t.Errorf("%s has ended: %v\n%s", program, err, &output)
		}
	}()
	t.Cleanup(func() {
		kill()
		<-ended
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", listen.String())
		if err == nil {
			must(t, conn.Close())
			return
		} else if time.Now().After(deadline) || t.Failed() {
			t.Fatal(err)
		}
	}
}
