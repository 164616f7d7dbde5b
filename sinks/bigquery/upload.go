package bigquery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

const (
	// stageLifetime is how long a staging table that a crash has left takes to expire.
	stageLifetime = 48 * time.Hour
	// maxLoads leaves room for retries below the 1,500 that a table takes in a day.
	maxLoads      = 500
	uploadTimeout = 10 * time.Minute
)

// createInState makes an empty table in the state dataset, unless it exists.
func (s *sink) createInState(ctx context.Context, name schema.Name, table *bq.TableMetadata) error {
	if err := s.ensureState(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.table(name).Create(ctx, table); !hasStatus(err, http.StatusConflict) {
		return classify(err)
	}
	return nil
}

// unreadableRows is a load job's refusal of rows. Its message may quote them, so Error does not show it.
type unreadableRows struct {
	*sinks.Denied
	message string
}

func (u unreadableRows) Unwrap() error { return u.Denied }

// send runs a load job for the stage's unsent lines, if it has any. The first makes the table: the job could make it
// too, but could not give it an expiry.
func (s *sink) send(ctx context.Context, into *stage) error {
	lines := into.unsent
	into.unsent = nil
	if len(lines) == 0 {
		return nil
	}
	into.loads++
	if into.loads == 1 {
		table := &bq.TableMetadata{Schema: into.fields, ExpirationTime: time.Now().Add(stageLifetime)}
		if err := s.createInState(ctx, into.name, table); err != nil {
			return err
		}
	}
	job, err := s.upload(ctx, into, lines)
	if f := faultOf(err); job != nil && f.reason == badRows {
		return unreadableRows{message: f.message, Denied: &sinks.Denied{Reason: fmt.Sprintf(
			"BigQuery cannot read the rows, in words that may quote them: see bq show -j --location=%s %s:%s",
			s.location, s.project, job.ID())}}
	}
	return classify(err)
}

// fill adds rows to a stage. encode returns the lines of the rows from one index of order to another.
//
// Only BigQuery can tell whether text is a valid geography, so such rows are sent at once, and bad ones are refused.
// Every other value has been checked, and waits for the next call of send.
func (w *loader) fill(
	ctx context.Context, into *stage, sieve *rows.Sieve, order []int, encode func(from, to int) []byte,
) error {
	if err := w.sink.send(ctx, into); err != nil {
		return err
	}
	geographies := w.columns.written().where(func(c *stagedColumn) bool {
		return anyField(c.field, func(f *bq.FieldSchema) bool { return f.Type == bq.GeographyFieldType })
	})
	if len(geographies) == 0 {
		into.unsent = encode(0, len(order))
		return nil
	}
	const maxProbes = 40
	before, indexOf := into.loads, make(map[int]int, len(order))
	for i, row := range order {
		indexOf[row] = i
	}
	err := sieve.Bisect(order, func(some []int) (*sinks.RefusedRow, error) {
		if into.loads-before > maxProbes && sieve.Refusal() != nil {
			return nil, nil //nolint:nilerr // that refusal is returned below, and the next Load finds more
		}
		into.unsent = encode(indexOf[some[0]], indexOf[some[0]]+len(some))
		err := w.sink.send(ctx, into)
		if unreadable, ok := errors.AsType[unreadableRows](err); ok {
			return &sinks.RefusedRow{
				Column: columnAtFault(geographies, unreadable.message), Reason: "not a geography that BigQuery takes",
			}, nil
		}
		return nil, err
	})
	if err != nil {
		return err
	}
	return sieve.Refusal()
}

var fieldAtFault = regexp.MustCompile(`Field: (c\d+)`)

// columnAtFault returns the target of the column that a load job's error is about, or "".
func columnAtFault(columns []*stagedColumn, message string) string {
	named := fieldAtFault.FindStringSubmatch(message)
	for _, c := range columns {
		if len(columns) == 1 || (named != nil && named[1] == c.name()) {
			return c.target.Name
		}
	}
	return ""
}

func (s *sink) upload(ctx context.Context, into *stage, lines []byte) (*bq.Job, error) {
	// The wait for the quota comes first, so that it does not occupy a job slot, which commits need too.
	if err := s.pacer.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	retry := false
	name := fmt.Sprintf("%s_load%d", into.name.Table, into.loads)
	return s.runOwned(ctx, name, func(ctx context.Context, options jobOptions) (*bq.Job, error) {
		source := bq.NewReaderSource(bytes.NewReader(lines))
		source.SourceFormat, source.Schema = bq.JSON, into.fields
		job := s.table(into.name).LoaderFrom(source)
		job.JobIDConfig, job.JobTimeout = options.id, options.timeout
		job.Labels, job.CreateDisposition, job.WriteDisposition = jobLabels, bq.CreateNever, bq.WriteAppend
		if retry {
			s.pacer.limiter.Reserve() // A job that fails counts against the quota too.
		}
		retry = true
		return withTimeout(ctx, uploadTimeout, job.Run)
	})
}
