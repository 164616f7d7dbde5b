package bigquery

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/driftgate/driftgate/sinks"
)

const (
	// defaultLoadsPerDay lets two instances, bursts included, stay below a project's 100,000.
	defaultLoadsPerDay = 40_000
	defaultPoll        = 30 * time.Second
	// bufferBytes is large because rows wait for minutes.
	bufferBytes = 128 << 20
)

// pacer spreads a day's load jobs over the day, and over the tables that want them.
type pacer struct {
	limiter *rate.Limiter // Every load job waits for it.
	spacing time.Duration // This is the average time between two load jobs.
	gather  atomic.Int64  // This is the time in which every busy table can load once.

	mu     sync.Mutex
	loaded map[string]time.Time // This has each table's latest load.
	swept  time.Time
}

func newPacer(loadsPerDay int) *pacer {
	const burstShare = 10 // A tenth of a day's loads may come at once, at a start or for a backlog.
	spacing := 24 * time.Hour / time.Duration(loadsPerDay)
	return &pacer{
		limiter: rate.NewLimiter(rate.Every(spacing), max(loadsPerDay/burstShare, 1)),
		spacing: spacing,
		loaded:  map[string]time.Time{},
	}
}

// markBusy counts a table as busy, and forgets the tables that have not loaded for two rounds.
func (p *pacer) markBusy(table string, now time.Time) {
	const minRetention = 5 * time.Minute
	p.mu.Lock()
	defer p.mu.Unlock()
	p.loaded[table] = now
	if now.Sub(p.swept) > time.Minute {
		retention := max(2*time.Duration(p.gather.Load()), minRetention)
		maps.DeleteFunc(p.loaded, func(_ string, at time.Time) bool { return now.Sub(at) > retention })
		p.swept = now
	}
	p.gather.Store(int64(len(p.loaded)) * int64(p.spacing))
}

// Pace is what sinks.PaceOf returns.
func (s *sink) Pace() sinks.Pace {
	return sinks.Pace{Poll: s.poll, Gather: time.Duration(s.pacer.gather.Load()), Buffer: bufferBytes}
}
