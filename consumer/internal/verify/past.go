package verify

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/gate/plan"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/sinks/state"
)

// Some of a table's past is stored only in the reasons of its reports. Earlier releases have written these words too.
const (
	saysTruncated = " was truncated at the source"
	saysIgnored   = "keeps its rows"
	saysReset     = " moved the marks: "
	saysTimedOut  = "run_timeout"
	saysDismissed = " cleared needs_snapshot without a snapshot"
	saysDestroyed = "Kafka has destroyed the records of "
)

var resetMove = regexp.MustCompile(`([^ ]+)\[(\d+)\] (\d+) -> (\d+)`)

// always is a time after that of any record.
const always = math.MaxInt64

// span is the offsets from one up to another. known is when that was reported, in milliseconds.
type span struct{ from, to, known int64 }

type spans []span

func (all spans) contain(offset int64) bool {
	return slices.ContainsFunc(all, func(s span) bool { return s.from <= offset && offset < s.to })
}

// containRecord is like contain, but not for a record that is newer than its span. That may be of a topic which has
// been made again since.
func (all spans) containRecord(r decode.Record) bool {
	return slices.ContainsFunc(all, func(s span) bool { return s.from <= r.Offset && r.Offset < s.to && r.Time.UnixMilli() <= s.known })
}

// addition is the offset of the record for which a column was added, and the time of that in milliseconds.
type addition struct{ offset, millis int64 }

// past is what is known of which of a lane's records have loaded.
type past struct {
	// begin is where the table began to read, and firstLoaded an offset before which it is known to have had no row.
	begin, firstLoaded int64
	beginKnown         bool
	skipped, doubted   spans
	// preceding are records that may be from before the pipeline's start.
	preceding spans
	// doubtedBefore is a time, in milliseconds, before which no record is known to be in effect.
	doubtedBefore int64
	// abandoned and truncates have the report on each such run and record, by offset.
	abandoned, truncates map[int64]*events.DriftReport
	// added has, by the source's name, each column that one of the lane's records has added.
	added map[string]addition
	// resetTo is where the latest reset has put the mark, if wasReset, and highest how far the lane had come before any.
	resetTo, highest int64
	wasReset         bool
	// blindUntil is an offset before which records have loaded that cannot be read. They may have changed any row.
	// Those that Kafka has destroyed may have loaded after any record from before the time destroyedAt.
	blindUntil, destroyedAt int64
	// wipedUntil is the offset before which no record's rows are left, and sweptUntil the same for the keys that have
	// had no change since.
	wipedUntil, sweptUntil int64
	// truncatedAt is the position of the latest truncate in another lane, if the table has positions.
	truncatedAt string
}

// readPast goes through the table's reports, and the rest of its stored state.
func (t *table) readPast(ctx context.Context) error {
	t.inherited = true
	for i := range t.reports {
		t.recall(&t.reports[i])
	}
	t.inherited = t.target.Exists && (t.inherited || !t.target.Adopted)
	for _, l := range t.lanes {
		floor, err := state.Get[state.Floor](ctx, t.sink, state.FloorKey(l.Partition))
		if err != nil {
			return err
		}
		l.recallState(floor.Value)
	}
	t.recallRefresh()
	if len(t.reports) > 0 && int64(len(t.reports)) < t.record.Value.Reports {
		for _, l := range t.lanes {
			l.doubtedBefore = max(l.doubtedBefore, t.reports[0].Time.UnixMilli())
		}
		t.note("the ledger has dropped its oldest reports, so records of their time may have been skipped")
	}
	t.reports = nil
	for _, doubt := range t.repair.Doubts {
		t.inherited = t.inherited || strings.HasPrefix(doubt.ID, "replaced:") // A reset has forestalled the hold.
		t.note("the topic itself may differ from the source (needs_snapshot): %s", doubt.Reason)
	}
	return nil
}

func (t *table) lanesOf(pipeline, topic string, partition int32) []*lane {
	return slices.DeleteFunc(slices.Clone(t.lanes), func(l *lane) bool {
		return l.Pipeline != pipeline || l.Topic != topic || l.Number != partition
	})
}

func (t *table) recall(r *events.DriftReport) {
	switch {
	case r.Outcome == events.Created:
		t.created, t.inherited = true, false
		for _, l := range t.lanes {
			l.startAfresh()
		}
	case r.Outcome == events.Recreated:
		t.created = true
	case r.Outcome == events.Held && plan.Cause(r.Cause) == plan.TopicReplaced:
		t.inherited = true
		for _, l := range t.lanes {
			if l.Pipeline == r.Pipeline && l.Topic == r.Origin.Topic {
				l.past = past{beginKnown: true} // All offsets so far were of another log.
			}
		}
	case r.Outcome == events.Noted && strings.Contains(r.Reason, saysReset):
		t.recallReset(r)
	case r.Outcome == events.Noted && strings.Contains(r.Reason, saysDismissed) && !t.keyed():
		for _, l := range t.lanes { // Such a table is repaired by emptying it by hand before a snapshot.
			l.doubtedBefore = max(l.doubtedBefore, r.Time.UnixMilli())
		}
	}
	for _, l := range t.lanesOf(r.Pipeline, r.Origin.Topic, r.Origin.Partition) {
		l.recall(r)
	}
}

func (t *table) recallReset(r *events.DriftReport) {
	for _, move := range resetMove.FindAllStringSubmatch(r.Reason, -1) {
		var numbers [3]int64
		for i, digits := range move[2:] {
			numbers[i], _ = strconv.ParseInt(digits, 10, 64) // They were written from such numbers.
		}
		for _, l := range t.lanesOf(r.Pipeline, move[1], int32(numbers[0])) {
			l.reset(numbers[1], numbers[2], r.Time.UnixMilli())
		}
	}
}

// startAfresh follows the creation of the table. If it was dropped and reset, what came before is of another table.
func (p *past) startAfresh() {
	if p.wasReset {
		skipped := slices.DeleteFunc(slices.Concat(p.skipped, p.doubted), func(s span) bool { return s.to <= p.resetTo })
		*p = past{begin: p.resetTo, beginKnown: true, skipped: skipped}
	}
}

func (p *past) reset(from, to, millis int64) {
	p.resetTo, p.wasReset, p.firstLoaded = to, true, 0
	if to >= from {
		p.skip(from, to, millis)
		return
	}
	p.highest = max(p.highest, from)
	if to <= p.begin {
		p.begin, p.beginKnown = to, p.beginKnown || to == 0
	}
	for i, s := range p.skipped {
		p.skipped[i].to = min(s.to, to)
	}
	for offset := range p.abandoned {
		if offset >= to {
			delete(p.abandoned, offset)
		}
	}
}

// skip notes records that were passed over. Those that the lane had reached before a reset may have loaded then.
func (p *past) skip(from, to, millis int64) {
	p.doubted = append(p.doubted, span{from, min(to, p.highest), millis})
	p.skipped = append(p.skipped, span{max(from, p.highest), to, millis})
}

// recall takes note of a report about one of the lane's own records.
func (p *past) recall(r *events.DriftReport) {
	switch {
	case r.Outcome == events.Created && !p.beginKnown && !p.wasReset:
		p.firstLoaded = r.Origin.Offset
	case r.Outcome == events.Applied:
		p.recallAdditions(r)
	case r.Skipped != nil && r.Outcome == events.Released:
		p.skip(r.Skipped.From, r.Skipped.To+1, r.Time.UnixMilli())
	case r.Skipped != nil:
		p.abandoned = withReport(p.abandoned, r.Skipped.From, r)
	case r.Outcome == events.Noted && strings.Contains(r.Reason, saysTruncated):
		p.truncates = withReport(p.truncates, r.Origin.Offset, r)
	case r.Outcome == events.Noted && strings.HasPrefix(r.Reason, saysDestroyed):
		p.destroyedAt = r.Time.UnixMilli()
	}
}

func (p *past) recallAdditions(r *events.DriftReport) {
	if p.added == nil {
		p.added = map[string]addition{}
	}
	for _, c := range r.Changes {
		if c.ChangeType == string(evolution.AddColumn) {
			p.added[c.Column] = addition{r.Origin.Offset, r.Time.UnixMilli()}
		}
	}
}

func withReport(reports map[int64]*events.DriftReport, offset int64, r *events.DriftReport) map[int64]*events.DriftReport {
	if reports == nil {
		reports = map[int64]*events.DriftReport{}
	}
	reports[offset] = new(*r) // A copy does not keep the whole ledger in memory.
	return reports
}

// recallState takes note of what the stored lane and its floor say.
func (l *lane) recallState(floor state.Floor) {
	t := l.table
	if l.Hold != nil {
		l.skip(l.Hold.Offset, l.Mark, always)
		t.note("the table is held, and is compared as far as it has loaded")
	}
	if l.Mark < l.highest {
		t.obstacle = "the table has been reset backwards, and has yet to load as far as it had before"
	} else if l.highest > 0 && len(t.key) == 0 {
		t.note("the table has been reset backwards, which doubles the rows that it had appended")
	}
	l.cuts = floor.Cuts
	for _, cut := range l.cuts {
		l.lose(max(cut, 1), "Kafka has destroyed records of %s, as an unclean leader election does", l.Topic)
	}
	l.sweptUntil, _ = t.repair.Swept.Of(l.Partition)
	l.findBegin()
}

// findBegin works out where the table began to read. The offsets that source.start stood for are not stored.
func (l *lane) findBegin() {
	createdHere := slices.ContainsFunc(l.table.reports, func(r events.DriftReport) bool {
		return r.Outcome == events.Created && r.Pipeline == l.Pipeline && r.Origin.Topic == l.Topic && r.Origin.Partition == l.Number
	})
	hasRows := l.Feed != nil && l.Feed.Source.Table != ""
	if hasRows && !createdHere && l.Resets == 0 {
		l.firstLoaded = l.Feed.Since
	}
	switch {
	case l.beginKnown || l.pipeline.Start == (source.Start{}):
	case l.highest > 0 && l.resetTo <= l.highest:
		l.preceding = spans{{to: l.resetTo}}
	case createdHere && l.firstLoaded > 0:
		l.begin = l.firstLoaded
	case createdHere:
	case hasRows:
		l.preceding = spans{{to: l.Feed.Since}}
	default:
		l.doubtedBefore = always
		l.table.note("it is not known where the table began to read %s, since source.start is set", l.Topic)
	}
}

// recallRefresh takes note of the latest full refresh. Which records of other partitions came before it is not known.
func (t *table) recallRefresh() {
	at := t.record.Value.Refreshed
	i := slices.IndexFunc(t.lanes, func(l *lane) bool {
		return landmark.PositionID(l.Partition) == at.TopicID && l.Number == at.Partition && at.Offset < l.Mark
	})
	if i < 0 {
		return
	}
	t.refreshedIn, t.inherited = t.lanes[i], false
	t.refreshedIn.wipedUntil = at.Offset
	t.refreshedIn.doubtOthers(always)
}

// doubtOthers doubts the records of the table's other lanes up to a time, since this one has emptied the table.
func (l *lane) doubtOthers(millis int64) {
	for _, other := range l.table.lanes {
		if other != l {
			other.doubtedBefore = max(other.doubtedBefore, millis)
		}
	}
}

// doubtUnseenTruncates deals with the truncates that the ledger has, and the topic no longer does.
func (l *lane) doubtUnseenTruncates() {
	for offset, r := range l.truncates {
		if l.wipedUntil <= offset && offset < max(l.goneUntil, l.blindUntil) && !strings.Contains(r.Reason, saysIgnored) {
			l.wipedUntil = offset
			l.doubtOthers(r.Time.UnixMilli())
		}
	}
}

// lose notes that records before an offset have loaded, and cannot be read.
func (l *lane) lose(until int64, why string, args ...any) {
	l.blindUntil = max(l.blindUntil, until)
	l.table.note(why, args...)
}
