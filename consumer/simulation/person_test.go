package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/ledger"
	"github.com/driftgate/driftgate/consumer/internal/memtarget"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/state"
)

const (
	person = "person"
)

// answer deals with each hold. It skips mistakes and nothing else, so that no choice of the person's changes the model.
func (w *world) answer(ctx context.Context, v visit) {
	for _, lane := range w.target.storedLanes() {
		hold := lane.Hold
		// An approval to recreate waits for a full refresh, which may never come.
		if hold == nil || (hold.Approval != nil && hold.Approval.As != plan.AsRecreate) {
			continue
		}
		held, report := w.at[place{lane.Topic, lane.Number, hold.Offset}], ledger.HeldReport(hold)
		options := slices.DeleteFunc(slices.Clone(hold.Options), func(as string) bool {
			reworks := as == plan.AsRename || as == plan.AsConvert // Neither the model nor its target knows of these.
			return reworks || (as == plan.AsSkip) != (held.kind == mistake)
		})
		switch {
		case held.table.Neglected, len(options) == 0:
		case v.ByHand:
			w.log.Debug("a person alters a table", "table", report.Table, "by the remedy", w.target.mend(lane.Table, report.NextSteps))
		default:
			approval := consumer.Approval{Tables: []string{report.Table}, As: options[v.Pick%len(options)], Report: report.ID, By: person}
			_, err := consumer.Approve(ctx, w.config(&link{world: w, name: person}), approval) // refused if the hold has just changed
			w.log.Debug("a person approves", "table", report.Table, "as", approval.As, "of", hold.Reason, "result", err)
		}
	}
}

// startOver drops a table, which must then come to its model all the same. Under on_breaking: recreate,
// a full refresh might make it anew before the reset, which would then double its rows as the manual warns.
func (w *world) startOver(ctx context.Context, t *testing.T, of *source) {
	if of.Policy == recreate || !w.target.drop(of) {
		return
	}
	for {
		kafkaHasFailed := w.outages.watchKafka()
		moves, err := consumer.Reset(ctx, w.config(&link{world: w, name: person}), consumer.Rewind{Table: of.target().String(), By: person})
		w.log.Debug("a person drops a table and resets it", "table", of.name, "result", err)
		if err == nil || len(moves) > 0 { // If only its report could not be sent, a second reset would double the rows.
			return
		}
		if !kafkaHasFailed() || !sleep(ctx, time.Second) {
			t.Errorf("resetting %s: %v", of.name, err)
			return
		}
	}
}

// target is the database, and what a person has done to it.
type target struct {
	*memtarget.Target
	mended, notes int
}

func (t *target) drop(of *source) (existed bool) {
	t.Mu.Lock()
	defer t.Mu.Unlock()
	existed = t.Table(of.target()).Exists
	if existed {
		delete(t.Tables, of.name)
		of.breaking, of.reset = true, time.Now()
	}
	return existed
}

func (t *target) storedLanes() (lanes []state.Lane) {
	t.Mu.Lock()
	defer t.Mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(t.Lanes)) {
		lanes = append(lanes, t.Lanes[key])
	}
	return lanes
}

// mend runs the remedy among a hold's next steps, unless the table has changed since.
func (t *target) mend(name schema.Name, steps []string) (done bool) {
	t.Mu.Lock()
	defer t.Mu.Unlock()
	for _, step := range steps {
		var n int
		if _, err := fmt.Sscanf(step, memtarget.RemedyScript, &n); err == nil && t.Table(name).Exists && t.Table(name).Equal(t.Remedies[n].Seen) {
			fit(t.Table(name), t.Remedies[n].Plan)
			t.mended++
			return true
		}
	}
	return false
}

func fit(t *memtarget.Table, remedy evolution.Plan) {
	after := t.Table
	after.Columns = slices.Clone(after.Columns)
	for _, c := range remedy.Changes {
		switch i := schema.Find(after.Columns, c.Column); {
		case c.Type == evolution.DropColumn:
			after.Columns, t.Dropped = slices.Delete(after.Columns, i, i+1), append(t.Dropped, c.Column)
		case c.Type == evolution.TypeWiden, c.Type == evolution.NullabilityRelax:
			after.Columns[schema.Find(after.Columns, c.Wanted.Name)] = *c.Wanted
		case c.Type == evolution.AddColumn && i < 0:
			added := *c.Wanted
			added.Nullable = added.Nullable || !added.Filled
			after.Columns = append(after.Columns, added)
		}
	}
	t.Become(after)
}

// annotate gives each table one more column of a person's own, which is no drift, but makes every plan stale.
func (t *target) annotate() {
	t.Mu.Lock()
	defer t.Mu.Unlock()
	for _, table := range t.Tables {
		if after := table.Table; after.Exists {
			t.notes++
			note := schema.Column{Name: fmt.Sprint("note", t.notes), Type: schema.Type{Kind: schema.Text}, Nullable: true}
			after.Columns = append(slices.Clip(after.Columns), dialect.Store(note))
			table.Become(after)
		}
	}
}
