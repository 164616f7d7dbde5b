package consumer

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/gate"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/state"
)

// TableStatus is where one pipeline stands with one table.
type TableStatus struct {
	Table    string `json:"table"`
	Pipeline string `json:"pipeline"`
	// Status is "flowing", "waiting_for_run", "stalled" or "held".
	Status   string    `json:"status"`
	Rows     int64     `json:"rows"`
	LoadedAt time.Time `json:"loaded_at,omitzero"`
	// Lag counts the offsets, of any table, that this one has yet to get past. It is nil if Kafka cannot be reached.
	Lag *int64 `json:"lag"`
	// State is the producer's own, by source table.
	State  map[string]json.RawMessage `json:"state"`
	Holds  []HoldStatus               `json:"holds"`
	Runs   []state.OpenRun            `json:"open_runs"`
	Stalls []Stall                    `json:"stalls"`
}

// HoldStatus is a hold in one partition.
type HoldStatus struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Since     time.Time `json:"since"`
	// Obstacle is why a full refresh has not lifted it.
	Obstacle string             `json:"obstacle,omitempty"`
	Approval *state.Approval    `json:"approval,omitempty"`
	Report   events.DriftReport `json:"report"`
}

// Status reads the targets, and Kafka for the lag. It works whether or not a daemon runs.
func Status(ctx context.Context, config Config) ([]TableStatus, error) {
	tables, err := config.tables(ctx)
	if err != nil {
		return nil, err
	}
	var ends map[state.Partition]int64
	var stalls []Stall
	err = config.withSession(ctx, func(s *session) (err error) {
		if ends, err = s.ends(ctx); err == nil {
			stalls, err = s.stalls(ctx)
		}
		return err
	})
	if err != nil && ends == nil {
		for _, p := range config.Pipelines {
			stalls = append(stalls, Stall{Pipeline: p.Name, Reason: err.Error()})
		}
	}
	if err != nil {
		// Whoever asks for the status during an outage still needs the rest of it.
		config.Log.Warn("the lag and the stalls may be missing", "reason", err)
	}
	floors := map[state.Partition]state.Floor{}
	for _, p := range config.Pipelines {
		stored, err := state.List[state.Floor](ctx, p.Sink, state.FloorsOf(p.Name))
		if err != nil {
			return nil, err
		}
		for _, floor := range stored {
			floors[floor.Value.Partition] = floor.Value
		}
	}
	all := []TableStatus{}
	for _, t := range tables {
		if status := t.status(floors, ends, stalls); t.lanes[0].Value.Table.Table != "" || len(status.Holds) > 0 {
			all = append(all, status)
		}
	}
	return withUnloaded(all, stalls), nil
}

// withUnloaded adds the stalled tables, and topics, of which the target knows nothing yet.
func withUnloaded(all []TableStatus, stalls []Stall) []TableStatus {
	for _, stall := range stalls {
		names := stall.Tables
		if shown := func(t TableStatus) bool { return t.Pipeline == stall.Pipeline && len(t.Stalls) > 0 }; len(names) == 0 && stall.Topic != "" && !slices.ContainsFunc(all, shown) {
			names = []string{state.Lane{Partition: state.Partition{Topic: stall.Topic}}.Name()}
		}
		for _, name := range names {
			if !slices.ContainsFunc(all, func(t TableStatus) bool { return t.Pipeline == stall.Pipeline && strings.EqualFold(t.Table, name) }) {
				status := table{pipeline: Pipeline{Name: stall.Pipeline}, name: name}.status(nil, nil, nil)
				stall.Tables, status.Status = nil, "stalled"
				status.Stalls = append(status.Stalls, stall)
				all = append(all, status)
			}
		}
	}
	return all
}

// concerns reports whether a stall is why the table does not move. behind has the lanes that have records to get past.
func (t table) concerns(stall Stall, behind []state.Partition) bool {
	if stall.Pipeline != t.pipeline.Name {
		return false
	}
	if len(stall.Tables) > 0 {
		return slices.ContainsFunc(stall.Tables, func(name string) bool { return strings.EqualFold(name, t.name) })
	}
	return slices.ContainsFunc(behind, func(p state.Partition) bool {
		return stall.Topic == "" || (p.Topic == stall.Topic && p.Number == stall.Partition)
	})
}

func (t table) status(floors map[state.Partition]state.Floor, ends map[state.Partition]int64, stalls []Stall) TableStatus {
	status := TableStatus{
		Table: t.name, Pipeline: t.pipeline.Name, Status: "flowing",
		State: map[string]json.RawMessage{}, Holds: []HoldStatus{}, Runs: []state.OpenRun{}, Stalls: []Stall{},
	}
	var lag int64
	var behind []state.Partition
	for _, record := range slices.SortedFunc(slices.Values(t.lanes), func(a, b storedLane) int { return a.Value.LoadedAt.Compare(b.Value.LoadedAt) }) {
		lane := record.Value
		status.Rows, status.LoadedAt = status.Rows+lane.Rows, lane.LoadedAt
		maps.Copy(status.State, lane.States)
		left := max(ends[lane.Partition]-floors[lane.Partition].Resume(lane), 0)
		if lag += left; lane.Hold == nil && lane.Open == nil && (left > 0 || ends == nil) {
			behind = append(behind, lane.Partition)
		}
		if hold := lane.Hold; hold != nil {
			status.Holds = append(status.Holds, HoldStatus{lane.Topic, lane.Number, hold.Offset, hold.Since, hold.Obstacle, hold.Approval, gate.HeldReport(hold)})
		} else if lane.Open != nil {
			status.Status, status.Runs = "waiting_for_run", append(status.Runs, *lane.Open)
		}
	}
	for _, stall := range stalls {
		if t.concerns(stall, behind) {
			stall.Tables, stall.Since = nil, cmp.Or(stall.Since, status.LoadedAt)
			status.Status, status.Stalls = "stalled", append(status.Stalls, stall)
		}
	}
	if len(status.Holds) > 0 {
		status.Status = "held"
	}
	if ends != nil {
		status.Lag = &lag
	}
	return status
}

// ends says where every partition of every pipeline ends.
func (s *session) ends(ctx context.Context) (map[state.Partition]int64, error) {
	all := map[state.Partition]int64{}
	for _, p := range s.Pipelines {
		topics, err := s.topicsOf(ctx, s.admin, p)
		if err != nil {
			return nil, err
		}
		for _, topic := range topics {
			ends, err := offsets(s.admin.ListCommittedOffsets(ctx, topic.Topic))
			if err != nil {
				return nil, err
			}
			for number, end := range ends {
				all[p.partitionID(topic, number)] = end
			}
		}
	}
	return all, nil
}

// History returns a table's reports from the ledger, oldest first.
func History(ctx context.Context, config Config, name string) (reports []events.DriftReport, err error) {
	tables, err := config.find(ctx, name)
	var read []sinks.Sink
	for _, t := range tables {
		if slices.Contains(read, t.pipeline.Sink) {
			continue
		}
		read = append(read, t.pipeline.Sink)
		ledger, err := state.List[events.DriftReport](ctx, t.pipeline.Sink, state.LedgerOf(t.lanes[0].Value.Table))
		if err != nil {
			return nil, err
		}
		for _, record := range ledger {
			reports = append(reports, record.Value)
		}
	}
	return reports, err
}
