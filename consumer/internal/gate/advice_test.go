package gate

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// unhelpful is a sink that fails at all that only goes into a hold's advice.
type unhelpful struct{ sinks.Sink }

var errUnhelpful = errors.New("permission denied for schema stg")

func (unhelpful) Remedy(context.Context, schema.Table, evolution.Plan) (string, error) {
	return "", errUnhelpful
}

func (unhelpful) Readers(context.Context, schema.Table, []string) ([][]readers.Reader, error) {
	return nil, errUnhelpful
}

func TestATableHoldsEvenIfNoAdviceCanBeHad(t *testing.T) {
	f := newFixture(t)
	f.sink, f.options.Policy.OnRemovedColumn = unhelpful{f.sink}, evolution.IfUnread
	f.send(twoColumns, `1, "a"`)
	f.send(oneColumn, `2`)
	f.drain()
	f.expect("1", "created held")
	held := f.reports[1]
	if steps := strings.Join(held.NextSteps, "\n"); !strings.Contains(steps, "--as ignore") || !strings.Contains(steps, errUnhelpful.Error()) ||
		held.Changes[0].ReadersError != errUnhelpful.Error() {
		t.Errorf("got %+v, want the approvals, and why the rest is missing", held)
	}
}
