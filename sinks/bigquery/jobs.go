package bigquery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"time"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/driftgate/driftgate/internal/retry"
)

// maxAttempts bounds the retries of one call. After that the caller gets an outage, which it logs and retries.
const maxAttempts = 6

// jobLabels identify driftgate's jobs in a bill.
var jobLabels = map[string]string{"app": "driftgate"}

// A starter inserts a job. It may be called several times.
type starter func(context.Context, jobOptions) (*bq.Job, error)

// jobOptions are the settings that differ from one attempt at a job to the next.
type jobOptions struct {
	id      bq.JobIDConfig
	timeout time.Duration // after which BigQuery stops the job; zero is no limit
}

// newName returns a name that no other job or table has.
func newName(purpose string) string {
	return fmt.Sprintf("driftgate_%s_%s", purpose, strings.ToLower(rand.Text()))
}

// run runs a job to its end, and returns its error as BigQuery gave it. The attempts have the ids name_0, name_1 and so
// on, and one starts only when the one before it is known to have failed. So at most one job of a name succeeds,
// however many instances run it and however often.
func (s *sink) run(ctx context.Context, name string, start starter) (*bq.Job, error) {
	if err := s.jobs.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.jobs.Release(1)
	for attempt, failures := 0, 0; ; attempt++ {
		job, found, err := s.submit(ctx, fmt.Sprintf("%s_%d", name, attempt), start)
		if err != nil {
			return nil, err
		}
		status, err := awaitJob(ctx, job)
		if err != nil {
			// Whatever the answer was, it says nothing of the job, which may yet succeed.
			//nolint:errorlint // The error is not wrapped, so that it does not count as a refusal.
			return nil, fmt.Errorf("waiting for the job %s: %v", job.ID(), classify(err))
		}
		f := faultOf(status.Err())
		if status.Err() == nil || !f.transient() {
			return job, status.Err()
		}
		if found {
			continue // Whoever started that attempt has already paused after it.
		}
		failures++
		if failures == maxAttempts || !f.worthRetrying() {
			return job, status.Err()
		}
		if err := s.pause(ctx, failures); err != nil {
			return nil, err
		}
	}
}

// runOwned is like run, for a name that nobody will look up again. It cancels a job that would outlive the call: that
// job would be billed, read a staging table that is being deleted, and conflict with the retry's transaction.
func (s *sink) runOwned(ctx context.Context, name string, start starter) (*bq.Job, error) {
	var lastID string
	job, err := s.run(ctx, name, func(ctx context.Context, options jobOptions) (*bq.Job, error) {
		lastID = options.id.JobID
		if deadline, ok := ctx.Deadline(); ok {
			options.timeout = max(time.Until(deadline), time.Second) // This stops the job if the process dies.
		}
		return start(ctx, options)
	})
	if job == nil && lastID != "" { // The job may still be running.
		s.cancelJob(ctx, lastID)
	}
	return job, err
}

// cancelJob asks BigQuery to stop a job, and waits a little for that. If it fails, the job's timeout stops it,
// and should it commit first, the compare-and-set fences the retry.
func (s *sink) cancelJob(ctx context.Context, id string) {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	if _, err := s.service.Jobs.Cancel(s.project, id).Location(s.location).Context(ctx).Do(); err != nil {
		return
	}
	if job, err := s.client.JobFromIDLocation(ctx, id, s.location); err == nil {
		_, _ = awaitJob(ctx, job)
	}
}

// pause waits before a retry, with exponential backoff. It adds jitter, so that two transactions which cancelled one
// another do not collide again.
func (s *sink) pause(ctx context.Context, failures int) error {
	d := s.firstPause << (failures - 1)
	return retry.Sleep(ctx, d+mathrand.N(d))
}

// submit starts the job of that id, or finds that it has been started.
func (s *sink) submit(ctx context.Context, id string, start starter) (job *bq.Job, found bool, err error) {
	for failures := 1; ; failures++ {
		job, err = start(ctx, jobOptions{id: bq.JobIDConfig{JobID: id, Location: s.location}})
		if err == nil {
			return job, false, nil
		}
		// The job may exist even after a refusal, which may have been the reply to the client's own retry.
		job, lookup := withTimeout(ctx, callTimeout, func(ctx context.Context) (*bq.Job, error) {
			return s.client.JobFromIDLocation(ctx, id, s.location)
		})
		switch f := faultOf(err); {
		case lookup == nil:
			return job, hasStatus(err, http.StatusConflict), nil
		case !isMissing(lookup) &&
			(hasStatus(err, http.StatusConflict) || (!f.transient() && faultOf(lookup).transient())):
			//nolint:errorlint // The job may have succeeded, so the error must not count as a refusal.
			return nil, false, fmt.Errorf("looking for the job %s: %v", id, classify(lookup))
		case !f.worthRetrying(), failures == maxAttempts, errors.Is(err, context.DeadlineExceeded):
			return nil, false, err
		}
		if err := s.pause(ctx, failures); err != nil {
			return nil, false, err
		}
	}
}

// awaitJob polls a job until it is done. Job.Wait is not used, since it mistakes some of a query's own errors for
// errors of the call, and retries for ever.
func awaitJob(ctx context.Context, job *bq.Job) (status *bq.JobStatus, err error) {
	const maxDelay = 2 * time.Second
	status = job.LastStatus()
	delay := 200 * time.Millisecond
	for err == nil && (status == nil || !status.Done()) {
		err = retry.Sleep(ctx, delay)
		if err == nil {
			status, err = withTimeout(ctx, callTimeout, job.Status)
		}
		delay = min(delay*3/2, maxDelay)
	}
	return status, err
}

func (s *sink) query(sql string, parameters ...bq.QueryParameter) starter {
	return func(ctx context.Context, options jobOptions) (*bq.Job, error) {
		q := s.client.Query(sql)
		q.JobIDConfig, q.JobTimeout = options.id, options.timeout
		q.Parameters, q.Labels, q.MaxBytesBilled = parameters, jobLabels, s.maxBytesBilled
		return withTimeout(ctx, callTimeout, q.Run)
	}
}

// billOf returns the bytes that a finished query was billed for, or 0 if BigQuery does not say.
func billOf(job *bq.Job) int64 {
	if status := job.LastStatus(); status != nil && status.Statistics != nil {
		if query, ok := status.Statistics.Details.(*bq.QueryStatistics); ok {
			return query.TotalBytesBilled
		}
	}
	return 0
}

// read returns all the rows of a query.
func (s *sink) read(ctx context.Context, sql string, parameters ...bq.QueryParameter) ([][]bq.Value, error) {
	job, err := s.runOwned(ctx, newName("read"), s.query(sql, parameters...))
	if err != nil {
		return nil, classify(err)
	}
	found, err := withTimeout(ctx, callTimeout, func(ctx context.Context) ([][]bq.Value, error) {
		result, err := job.Read(ctx)
		if err != nil {
			return nil, err
		}
		return allRows(result)
	})
	return found, classify(err)
}

func allRows(result *bq.RowIterator) ([][]bq.Value, error) {
	return collect(func() (row []bq.Value, err error) {
		err = result.Next(&row)
		return row, err
	})
}

// collect reads one of the client's iterators to its end.
func collect[T any](next func() (T, error)) (all []T, err error) {
	for {
		item, err := next()
		if errors.Is(err, iterator.Done) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
}
