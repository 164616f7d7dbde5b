package web

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// UsualAddress is where a daemon listens that is told nothing.
const UsualAddress = "127.0.0.1:9480"

// Listen binds the address that was given. With none it takes the usual one or, so that
// several instances can share a machine, any free port on the same host.
func Listen(ctx context.Context, given, usual string, log *slog.Logger) (net.Listener, error) {
	var config net.ListenConfig
	if given != "" {
		listener, err := config.Listen(ctx, "tcp", given)
		if err != nil {
			return nil, fmt.Errorf("http.listen: %w: give each instance an address of its own, or set it to off", err)
		}
		return listener, nil
	}
	listener, taken := config.Listen(ctx, "tcp", usual)
	if taken == nil {
		return listener, nil
	}
	host, _, _ := net.SplitHostPort(usual)
	listener, err := config.Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, fmt.Errorf("%w: set http.listen to another address, or to off", err)
	}
	log.Warn("the usual port is taken, so this instance has another: set http.listen for one that stays", "reason", taken, "address", listener.Addr().String())
	return listener, nil
}

// privateSuffixes end names that nobody on the internet can own.
var privateSuffixes = []string{".localhost", ".local", ".internal", ".svc", ".home.arpa"}

// ours reports whether a request's Host cannot be a stranger's name that was pointed at this address.
// By that trick, DNS rebinding, any site that a person visits could read what only their machine can reach.
func ours(host string, more []string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") {
		return true
	}
	return slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) }) ||
		slices.ContainsFunc(more, func(name string) bool { return strings.EqualFold(strings.TrimSuffix(name, "."), host) })
}

func onlyOurs(more []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ours(r.Host, more) {
			next.ServeHTTP(w, r)
		} else {
			http.Error(w, "driftgate does not answer to this name: use its IP address, or add the name to http.hosts", http.StatusForbidden)
		}
	})
}
