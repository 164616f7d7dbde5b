package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestSignIn(t *testing.T) {
	const basic = "Basic bWU6aHVuLHRlcjI=" // me:hun,ter2
	file := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(file, []byte("hunter2\n"), 0o600))
	for _, c := range []struct {
		expected, user string
		options        Options
		refusal        string
	}{
		{basic, "me:hun,ter2@", Options{}, ""},
		{basic, "", Options{Username: "me", Password: "hun,ter2"}, ""},
		{"Bearer hunter2", "", Options{Token: "hunter2"}, ""},
		{"Bearer hunter2", "", Options{TokenFile: file}, ""},
		{basic, "me:hunter2@", Options{}, "403 Forbidden: check"},
		{basic, "", Options{}, "401 Unauthorized: check"},
		{basic, "me:hunter2%@", Options{}, "not valid"},
		{basic, "", Options{TLS: &tls.Config{}}, "write https://"},
	} {
		fake := srfake.New(srfake.WithAuth(c.expected))
		c.options.URL = strings.Replace(fake.URL(), "//", "//"+c.user, 1)
		_, err := Open(t.Context(), c.options)
		if (err == nil) != (c.refusal == "") || (err != nil && (!strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "ter2"))) {
			t.Errorf("%+v: %v", c, err)
		}
		fake.Close()
	}
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(srfake.NewRegistry().Handler())
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	for settings, accepted := range map[*tls.Config]bool{
		{RootCAs: roots, Certificates: server.TLS.Certificates}: true,
		{RootCAs: roots}:                        false,
		{Certificates: server.TLS.Certificates}: false,
	} {
		if _, err := Open(t.Context(), Options{URL: server.URL, TLS: settings}); (err == nil) != accepted {
			t.Errorf("with roots %t and %d certificates: %v", settings.RootCAs != nil, len(settings.Certificates), err)
		}
	}
}

func TestTheNextURLIsTried(t *testing.T) {
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	fake := srfake.New()
	defer fake.Close()
	_, err := Open(t.Context(), Options{URL: broken.URL + ", " + fake.URL()})
	must(t, err)
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	f := newFixture(t, Options{})
	f.fake.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		for spaces := []byte(strings.Repeat(" ", 1<<20)); ; {
			if _, err := w.Write(spaces); err != nil {
				return true
			}
		}
	})
	if _, err := f.Schema(t.Context(), byNumber("t", 1)); !isUnknown(err) || !strings.Contains(err.Error(), "over 16 MiB") {
		t.Error(err)
	}
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// The clock is synctest's, so that the waits are exact and take no time.
func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		var retryAfter []string
		transport := &transport{inner: roundTrip(func(r *http.Request) (*http.Response, error) {
			sent.Add(1)
			reply := httptest.NewRecorder()
			if body, _ := io.ReadAll(r.Body); string(body) != "body" {
				return nil, errors.New("the body was not sent again")
			}
			if len(retryAfter) > 0 {
				reply.Header().Set("Retry-After", retryAfter[0])
				reply.WriteHeader(http.StatusTooManyRequests)
				retryAfter = retryAfter[1:]
			}
			return reply.Result(), nil
		})}
		try := func(ctx context.Context, replies ...string) (status int, seconds float64, requests int32) {
			retryAfter = replies
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader("body"))
			start := time.Now()
			if response, err := transport.RoundTrip(request); err == nil {
				status = response.StatusCode
				must(t, response.Body.Close())
			}
			return status, time.Since(start).Truncate(time.Second).Seconds(), sent.Swap(0)
		}
		all := func(values ...any) []any { return values }
		same(t, "a date", all(try(t.Context(), time.Now().Add(4*time.Second).UTC().Format(http.TimeFormat))), "[200 4 2]")
		same(t, "seconds", all(try(t.Context(), "2", "3")), "[200 5 3]")
		same(t, "no end to it", all(try(t.Context(), "", "soon", "-1", "")), "[429 0 3]")
		same(t, "a long wait", all(try(t.Context(), "60")), "[0 0 1]")
		same(t, "within it", all(try(t.Context())), "[0 0 0]")
		time.Sleep(57 * time.Second)
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		same(t, "cancelled", all(try(short)), "[0 1 0]")
		same(t, "at its end", all(try(t.Context())), "[200 2 1]")
	})
}
