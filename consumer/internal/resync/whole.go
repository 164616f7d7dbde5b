package resync

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/sinks/state"
)

// This file judges whether a snapshot is whole. It does no I/O.

// evidence is what has been seen of one source table's snapshots.
type evidence struct {
	source state.SourceTable
	// before and during are the snapshot rows that have loaded, from before the resync's offsets and from after them.
	before, during state.SnapshotRows
	// allNoted says that no row of the table was loaded by a release that does not note snapshots.
	allNoted bool
	// loaded counts all the rows and deletes that the table has loaded since the resync began.
	loaded        int64
	notifications []decode.Notification
}

// verdict says how a snapshot is known to be whole, or what is wrong with one that has ended. With neither, it is
// still awaited. The text of whole differs from one snapshot to the next.
type verdict struct{ whole, obstacle string }

func (t *table) evidence(notifications []decode.Notification) (all []evidence) {
	r := t.resync()
	rows, unpositioned := t.loadedRows()
	for _, source := range r.Sources {
		e := evidence{source: source, allNoted: unpositioned == 0, loaded: rows - r.Rows, notifications: notifications}
		for _, lane := range t.lanes {
			for _, seen := range lane.Snapshots {
				if source.Is(seen.Source) {
					seen = seen.For(r.ID)
					e.before, e.during = e.before.Plus(seen.Before), e.during.Plus(seen.During)
				}
			}
		}
		if t.isFlattened() {
			e.during.Count, e.notifications = e.loaded, nil
		}
		all = append(all, e)
	}
	return all
}

// judge returns a verdict that is whole only if each source's is.
func judge(all []evidence) (v verdict) {
	const maxShown = 3
	var wholes []string
	for _, e := range all {
		marked, notified := e.byMarkers(), e.byNotifications()
		if whole := cmp.Or(marked.whole, notified.whole); whole != "" {
			wholes = append(wholes, whole)
		} else {
			v.obstacle = cmp.Or(v.obstacle, marked.obstacle, notified.obstacle)
		}
	}
	if len(wholes) < len(all) {
		return v
	}
	if len(wholes) > maxShown {
		return verdict{whole: fmt.Sprintf("the snapshots of all %d sources have ended (%s)", len(all), decode.Fingerprint(wholes))}
	}
	return verdict{whole: strings.Join(wholes, "; ")}
}

func (e evidence) tooEarly() verdict {
	return verdict{obstacle: fmt.Sprintf("a snapshot of %s has ended that may have begun before the resync: take another", e.source.Name)}
}

// byMarkers judges an initial or blocking snapshot. The markers of one lie in different partitions, so it goes by the
// source's time, which never falls within a snapshot and may be the same for all of it.
func (e evidence) byMarkers() verdict {
	before, during := e.before, e.during
	if during.Last == 0 || during.Latest > during.Last {
		return verdict{} // None has ended, or another is under way.
	}
	beganDuring := during.First > before.Latest
	if during.First == 0 { // A snapshot of one row has no such marker, nor has any from an old Debezium.
		beganDuring = e.allNoted && before.Latest == before.Last && before.Latest < during.Last
	}
	if !beganDuring {
		return e.tooEarly()
	}
	return verdict{whole: fmt.Sprintf("Debezium has marked the last row of a snapshot of %s at %s",
		e.source.Name, time.UnixMicro(during.Last).UTC().Format(time.RFC3339Nano))}
}

// byNotifications judges by the scans that Debezium has announced.
func (e evidence) byNotifications() (v verdict) {
	// boundary has the kinds of snapshot of which any further scan is known to begin after the resync did.
	boundary := map[string]bool{}
	for _, n := range e.notifications {
		connector, ours := n.Data["connector_name"], e.source.Database.Connector
		if connector != "" && ours != "" && connector != ours {
			continue
		}
		if n.Type == scanCompleted && e.isNamed(n.Data["scanned_collection"]) {
			v = e.byScan(n, boundary[connector+n.Aggregate])
			if v.whole != "" {
				return v
			}
		}
		// An incremental snapshot scans one table at a time. Others may scan several.
		if n.Type == started || strings.HasPrefix(n.Aggregate, "Incremental") {
			boundary[connector+n.Aggregate] = true
		}
	}
	return v
}

func (e evidence) isNamed(collection string) bool {
	name := e.source.Name.Schema + "." + e.source.Name.Table
	collection = strings.ReplaceAll(collection, `"`, "")
	return collection == name || collection == e.source.Database.Name+"."+name
}

func (e evidence) byScan(n decode.Notification, beganDuring bool) verdict {
	status := n.Data["status"]
	if status != "SUCCEEDED" && status != "EMPTY" {
		return verdict{obstacle: fmt.Sprintf("Debezium's scan of %s has ended with the status %.40q", e.source.Name, status)}
	}
	scanned, err := strconv.ParseInt(n.Data["total_rows_scanned"], 10, 64)
	switch {
	case err != nil && status != "EMPTY":
		return verdict{obstacle: fmt.Sprintf("Debezium does not say how many rows of %s it has scanned", e.source.Name)}
	case e.loaded < scanned:
		// Each row that was scanned comes as a snapshot's row, or as the change that took its place.
		return verdict{obstacle: fmt.Sprintf("Debezium has scanned %d rows of %s, and fewer have loaded so far", scanned, e.source.Name)}
	case scanned == 0 && e.during.Count > 0:
		return verdict{} // Another snapshot has followed the empty one.
	case !beganDuring && (e.during.Count != scanned || e.before.Incremental || !e.allNoted):
		// The count alone proves nothing after earlier rows, since it starts again when the connector does.
		return e.tooEarly()
	}
	return verdict{whole: fmt.Sprintf("Debezium has completed a scan of %s at %s",
		e.source.Name, time.UnixMilli(n.Millis).UTC().Format(time.RFC3339Nano))}
}

// objection returns why a person must approve the sweep although the snapshot is said to be whole, or "".
func objection(all []evidence, vouched bool) string {
	for _, e := range all {
		straddles := e.before.Latest > e.before.Last && e.during.Latest > 0 && e.during.First <= e.before.Latest
		switch {
		case e.during.Count == 0:
			return fmt.Sprintf("the resync has met no row of a snapshot of %s, and would delete rows that the table has", e.source.Name)
		case vouched && straddles && e.byNotifications().whole == "":
			return fmt.Sprintf("the snapshot of %s began before the resync did, which would delete its first rows", e.source.Name)
		}
	}
	return ""
}

func snapshotRows(all []evidence) (count int64) {
	for _, e := range all {
		count += e.during.Count
	}
	return count
}
