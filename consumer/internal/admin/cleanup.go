package admin

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/consumer/internal/resync"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// forgetAfter is how long the stored progress through a topic outlasts the topic. A daemon that was pointed at the
// wrong cluster must not lose it.
const forgetAfter = 30 * 24 * time.Hour

// CleanUp drops the old tables that a recreate set aside, and forgets old deletes, and the topics that have long
// been gone.
func CleanUp(ctx context.Context, s *session.Session) (err error) {
	for _, sink := range session.Targets(s.Config) {
		err = errors.Join(err, dropRetiredTables(ctx, sink, s.Log))
	}
	for _, p := range s.Pipelines {
		err = errors.Join(err, forgetTopics(ctx, s, p))
	}
	return errors.Join(err, resync.ForgetPositions(ctx, s))
}

func dropRetiredTables(ctx context.Context, sink sinks.Sink, log *slog.Logger) error {
	const lockBudget = 200 * time.Millisecond
	retired, err := state.List[state.Retired](ctx, sink, state.RetiredTables)
	if err != nil {
		return err
	}
	for _, record := range retired {
		if time.Now().Before(record.Value.Until) {
			continue
		}
		err := sink.Drop(ctx, record.Value.Name, lockBudget, state.Update{record.Delete()})
		switch {
		case err == nil:
			log.Info("dropped a table that was recreated a week ago", "table", record.Value.Name.String())
		case sinks.IsDenied(err) || errors.Is(err, sinks.ErrBusy):
			log.Warn("keeping an old table that is still in use", "table", record.Value.Name.String(), "reason", err)
		case errors.Is(err, sinks.ErrFenced): // Another instance was quicker.
		default:
			return err
		}
	}
	return nil
}

// forgetTopics notes when each of a pipeline's topics was first found to be gone, and removes its floors and lanes
// once that is forgetAfter ago.
func forgetTopics(ctx context.Context, s *session.Session, p session.Pipeline) error {
	floors, err := state.List[state.Floor](ctx, p.Sink, state.FloorsOf(p.Name))
	if err != nil || len(floors) == 0 {
		return err
	}
	absences, err := state.List[time.Time](ctx, p.Sink, state.Absences)
	if err != nil {
		return err
	}
	listed, err := s.Cluster.Admin().ListTopics(ctx)
	if err != nil {
		return nil //nolint:nilerr // The next cleanup will do, and the pipeline tells of an outage.
	}
	byTopic := map[string][]state.Record[state.Floor]{}
	for _, floor := range floors {
		key := state.AbsenceKey(floor.Value.Partition)
		byTopic[key] = append(byTopic[key], floor)
	}
	for key, floors := range byTopic {
		id, absence := floors[0].Value.Partition, state.Record[time.Time]{Key: key, Value: time.Now().UTC()}
		if i := slices.IndexFunc(absences, func(a state.Record[time.Time]) bool { return a.Key == key }); i >= 0 {
			absence = absences[i]
		}
		var err error
		gone := isGone(ctx, s.Cluster.Admin(), listed, id)
		switch {
		case !gone && absence.Version > 0:
			err = p.Sink.Record(ctx, state.Update{absence.Delete()})
		case gone && absence.Version == 0:
			err = p.Sink.Record(ctx, state.Update{absence.Put()})
		case gone && time.Since(absence.Value) > forgetAfter:
			err = forgetTopic(ctx, p.Sink, s.Log, floors, absence, listed.Has(id.Topic))
		}
		if err != nil && !errors.Is(err, sinks.ErrFenced) { // ErrFenced means that another instance was quicker.
			return err
		}
	}
	return nil
}

// isGone asks by name for a topic that is not listed, because one that the user may no longer see is not listed either.
func isGone(ctx context.Context, admin *kadm.Client, listed kadm.TopicDetails, id state.Partition) bool {
	if topic, ok := listed[id.Topic]; ok {
		return topic.Err == nil && !source.Topic{ID: topic.ID.String()}.Continues(id.TopicID)
	}
	asked, err := admin.ListTopics(ctx, id.Topic)
	return err == nil && errors.Is(asked[id.Topic].Err, kerr.UnknownTopicOrPartition)
}

// forgetTopic keeps everything while a lane has something to tell a person: a hold, or that its topic was made again.
func forgetTopic(
	ctx context.Context, sink sinks.Sink, log *slog.Logger,
	floors []state.Record[state.Floor], absence state.Record[time.Time], madeAgain bool,
) error {
	lanes, err := state.List[state.Lane](ctx, sink, state.Lanes)
	lanes = slices.DeleteFunc(lanes, func(lane storedLane) bool { return state.AbsenceKey(lane.Value.Partition) != absence.Key })
	if err != nil || slices.ContainsFunc(lanes, func(lane storedLane) bool { return madeAgain || lane.Value.Hold != nil }) {
		return err
	}
	for _, lane := range lanes {
		if err := sink.Record(ctx, state.Update{lane.Delete()}); err != nil {
			return err
		}
	}
	update := state.Update{absence.Delete()}
	for _, floor := range floors {
		update = append(update, floor.Delete())
	}
	if err := sink.Record(ctx, update); err != nil {
		return err
	}
	id := floors[0].Value.Partition
	log.Info("forgot the marks of a topic that has been gone for 30 days", "pipeline", id.Pipeline, "topic", id.Topic)
	return nil
}
