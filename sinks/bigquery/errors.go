package bigquery

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/googleapi"

	"github.com/driftgate/driftgate/sinks"
)

// fencedMessage is what a script raises when an entry's version is not the one expected.
const fencedMessage = "driftgate: the state has moved"

// untouchedMessage is what a sweep raises when no row has been touched.
const untouchedMessage = "driftgate: no row was touched"

// badRows is the reason with which a load job refuses rows. Its message quotes them.
const badRows = "invalid"

// fault is an error that BigQuery reported, in the reply to a call or as the result of a job.
type fault struct{ reason, message string }

// faultOf returns BigQuery's reason and message, or the zero fault if the error does not blame the request.
func faultOf(err error) fault {
	if e, ok := errors.AsType[*bq.Error](err); ok {
		return fault{e.Reason, e.Message}
	}
	// An expired token, too many requests and a server error are transient, whatever reason they give.
	e, ok := errors.AsType[*googleapi.Error](err)
	if ok && len(e.Errors) > 0 && e.Code != http.StatusUnauthorized && e.Code < http.StatusTooManyRequests {
		return fault{e.Errors[0].Reason, e.Message}
	}
	return fault{}
}

func hasStatus(err error, status int) bool {
	e, ok := errors.AsType[*googleapi.Error](err)
	return ok && e.Code == status
}

// isMissing reports whether a resource does not exist. It trusts only a 404 in the API's own format, since one from a
// proxy must not be mistaken for an empty state.
func isMissing(err error) bool {
	e, ok := errors.AsType[*googleapi.Error](err)
	return (ok && e.Code == http.StatusNotFound && e.Message != "") || faultOf(err).reason == "notFound"
}

func isAccessDenied(err error) bool {
	return hasStatus(err, http.StatusForbidden) && faultOf(err).reason == "accessDenied"
}

// errCancelled is a job that somebody stopped by hand.
var errCancelled = errors.New("somebody cancelled driftgate's job")

// holdIfCancelled makes a cancelled job hold its table, so that the lane does not start the same job again at once.
func holdIfCancelled(err error) error {
	if errors.Is(err, errCancelled) {
		return &sinks.Denied{Reason: err.Error()}
	}
	return err
}

// transientReasons may be gone at the next attempt. Other reasons last until a person acts.
var transientReasons = []string{
	"", "backendError", "internalError", "jobBackendError", "jobInternalError", "rateLimitExceeded",
	"jobRateLimitExceeded", "tableUnavailable", "timeout", "stopped", "quotaExceeded", "conditionNotMet",
}

// retryAdvice is in the message of some of BigQuery's own failures.
const retryAdvice = "Retrying may solve the problem"

// transientTexts identify the transient faults that BigQuery reports under a reason which is usually lasting.
var transientTexts = []string{
	"due to concurrent update", "Too many DML statements outstanding", "Exceeded rate limits",
	retryAdvice,
}

func (f fault) transient() bool {
	says := func(text string) bool { return strings.Contains(f.message, text) }
	return slices.Contains(transientReasons, f.reason) ||
		(f.reason != badRows && slices.ContainsFunc(transientTexts, says))
}

// worthRetrying reports whether a transient fault may be gone within seconds. A quota is not, and a job that
// was stopped, by a person or by its timeout, was meant to stop.
func (f fault) worthRetrying() bool {
	return f.transient() && f.reason != "quotaExceeded" && f.reason != "stopped"
}

// loadJobQuota matches the names that BigQuery gives to the quota which loads_per_day is about.
var loadJobQuota = regexp.MustCompile(`(?i)\bimports\b|\bload[ _]jobs?\b`)

// classify turns an error into one of package sinks where one applies. It must not be given a load job's refusal of
// rows, whose message quotes them.
func classify(err error) error {
	switch f := faultOf(err); {
	case f.reason == "":
		return err
	case strings.Contains(f.message, fencedMessage):
		return sinks.ErrFenced
	case strings.Contains(f.message, untouchedMessage):
		return sinks.ErrUntouched
	case f.reason == "quotaExceeded" && loadJobQuota.MatchString(f.message):
		return fmt.Errorf("a quota of BigQuery's is used up, so lower loads_per_day if this happens again: %s", f.message)
	case f.reason == "quotaExceeded":
		return fmt.Errorf("a quota of BigQuery's is used up: %s", f.message)
	case f.reason == "stopped" && !strings.Contains(f.message, "timed out"):
		// Only the message tells a job that was cancelled from one that timed out.
		return fmt.Errorf("%w: %s", errCancelled, f.message)
	case f.transient():
		return fmt.Errorf("BigQuery answers %s: %s", f.reason, f.message)
	case strings.Contains(f.message, "Dataset") && strings.Contains(f.message, "not found in location"):
		return &sinks.Denied{Reason: f.message + ": " + oneLocation}
	default:
		return &sinks.Denied{Reason: f.message}
	}
}
