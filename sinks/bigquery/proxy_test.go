package bigquery

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/testservers"
)

// call is a request on its way to the emulator.
type call struct {
	*http.Request
	http.ResponseWriter
	body  string
	jobID string // if it inserts a job
	pass  http.Handler
}

// proxy is a scripted server. What its script does not answer goes to the emulator, so that each effect is a real one.
type proxy struct {
	mu     sync.Mutex
	script func(call) (answered bool)
	calls  []call
}

var jobID = regexp.MustCompile(`"jobId":"([^"]+)"`)

// newProxy makes w's URL lead through it.
func newProxy(t *testing.T, w *testservers.Warehouse) *proxy {
	emulator, err := url.Parse(w.Emulator)
	must(t, err)
	p, pass := &proxy{}, httputil.NewSingleHostReverseProxy(emulator)
	pass.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // a client that has hung up
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		c := call{Request: r, ResponseWriter: rw, body: string(body), pass: pass}
		if id := jobID.FindStringSubmatch(c.body); id != nil {
			c.jobID = id[1]
		}
		p.mu.Lock()
		script := p.script
		p.calls = append(p.calls, c)
		p.mu.Unlock()
		if script == nil || !script(c) {
			pass.ServeHTTP(rw, r)
		}
	}))
	t.Cleanup(server.Close)
	w.URL = strings.Replace(w.URL, url.QueryEscape(w.Emulator), url.QueryEscape(server.URL), 1)
	return p
}

// play sets the script, and forgets the calls so far.
func (p *proxy) play(script func(call) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.script, p.calls = script, nil
}

// disturb has answer take the place of the server for the first few calls that match.
func (p *proxy) disturb(times int, match func(call) bool, answer func(call)) {
	var mu sync.Mutex
	p.play(func(c call) bool {
		mu.Lock()
		mine := times > 0 && match(c)
		if mine {
			times--
		}
		mu.Unlock()
		if mine {
			answer(c)
		}
		return mine
	})
}

func (p *proxy) seen(match func(call) bool) (calls []call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.calls {
		if match(c) {
			calls = append(calls, c)
		}
	}
	return calls
}

func isJob(c call) bool  { return c.jobID != "" }
func isLoad(c call) bool { return strings.Contains(c.jobID, "_load") }

// sql returns the text of a query job, without its parameters.
func (c call) sql() string {
	var job struct {
		Configuration struct{ Query struct{ Query string } }
	}
	_ = json.Unmarshal([]byte(c.body), &job) // A load job's body is not JSON.
	return job.Configuration.Query.Query
}

func running(sql string) func(call) bool {
	return func(c call) bool { return isJob(c) && strings.Contains(c.body, sql) }
}

// deliver lets the emulator run the call's job to its end, and keeps the reply from the client.
func (c call) deliver() {
	reply := httptest.NewRecorder()
	c.pass.ServeHTTP(reply, c.Request)
	for reply.Code == http.StatusOK && !strings.Contains(reply.Body.String(), `"DONE"`) && retry.Sleep(c.Context(), 50*time.Millisecond) == nil {
		reply = httptest.NewRecorder()
		c.pass.ServeHTTP(reply, httptest.NewRequestWithContext(c.Context(), http.MethodGet, strings.TrimPrefix(c.URL.Path, "/upload")+"/"+c.jobID, nil))
	}
}

func (c call) hangUp() {
	if conn, _, err := http.NewResponseController(c.ResponseWriter).Hijack(); err == nil {
		_ = conn.Close()
	}
}

func (c call) refuse(status int, reason, message string) {
	c.WriteHeader(status)
	_, _ = fmt.Fprintf(c.ResponseWriter, `{"error": {"code": %d, "message": %q, "errors": [{"reason": %q, "message": %[2]q}]}}`, status, message, reason)
}

// rewrite passes the call on, and changes some text in the reply.
func (c call) rewrite(from, to string) {
	reply := httptest.NewRecorder()
	c.pass.ServeHTTP(reply, c.Request)
	fmt.Fprint(c.ResponseWriter, strings.ReplaceAll(reply.Body.String(), from, to))
}

// endJob answers that the job was taken, and is over.
func (c call) endJob(errorResult map[string]string) {
	_ = json.NewEncoder(c.ResponseWriter).Encode(map[string]any{
		"jobReference": map[string]string{"jobId": c.jobID, "location": "US"},
		"status":       map[string]any{"state": "DONE", "errorResult": errorResult},
	})
}

func (c call) failJob(reason, message string) {
	c.endJob(map[string]string{"reason": reason, "message": message})
}
