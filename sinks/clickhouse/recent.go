package clickhouse

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks/internal/rows"
)

// recent is what this process knows of a table's latest positions, from having loaded them. It spares a load the
// queries for later rows and notes, which would cost as much as its insert. It holds until anyone else writes to the
// table, which changes the journal's stamp.
type recent struct {
	stamp int64
	uuid  string
	keys  *recentKeys  // nil if unknown
	notes *recentNotes // nil if unknown
}

// These limits keep all of a sink's recents to some megabytes. A partition that is further behind costs the queries.
const (
	keysPerGeneration = 1 << 16
	maxRecentNotes    = 1 << 14
	noteWeight        = 8 // a note takes the memory of so many keys
	maxRecentWeight   = 1 << 19
)

func (r *recent) weight() (n int) {
	if r.keys != nil {
		n += len(r.keys.older.streams) + len(r.keys.newer.streams)
	}
	if r.notes != nil {
		n += noteWeight * len(r.notes.byKey)
	}
	return n
}

// recents has the recent of each table that is not being loaded. It is safe for concurrent use.
type recents struct {
	mu      sync.Mutex
	byTable map[schema.Name]*recent
	weight  int
}

// take removes and returns a table's recent, or an empty one if that no longer holds.
func (rs *recents) take(t *table, stamp int64) *recent {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.remove(t.Name); r != nil && r.stamp == stamp && r.uuid == t.uuid {
		return r
	}
	return &recent{}
}

// put keeps the recent of a load that has committed under a stamp, and drops those of other tables to make room.
func (rs *recents) put(t *table, stamp int64, r *recent) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.remove(t.Name)
	for name := range rs.byTable {
		if rs.weight+r.weight() <= maxRecentWeight {
			break
		}
		rs.remove(name)
	}
	if rs.byTable == nil {
		rs.byTable = map[schema.Name]*recent{}
	}
	r.stamp, r.uuid = stamp, t.uuid
	rs.byTable[t.Name] = r
	rs.weight += r.weight()
}

// remove needs the caller to hold mu.
func (rs *recents) remove(name schema.Name) *recent {
	r := rs.byTable[name]
	if r != nil {
		rs.weight -= r.weight()
		delete(rs.byTable, name)
	}
	return r
}

// recentKeys has the stream of every change with a position after floor, by the hash of its key.
type recentKeys struct {
	floor        string
	types        []schema.Type // A key of another type has another hash.
	seed         maphash.Seed
	older, newer generation
}

type generation struct {
	streams  map[uint64]streamField
	greatest string // the greatest position
}

type streamField [position.StreamWidth]byte

// severalStreams stands for the streams of a key that has more than one. It differs from every real one.
var severalStreams streamField

func newRecentKeys(floor string, keys []*schema.Vector) *recentKeys {
	k := &recentKeys{floor: floor, seed: maphash.MakeSeed()}
	for _, v := range keys {
		k.types = append(k.types, v.Type())
	}
	return k
}

// fits reports whether k is there, and can take keys of these types.
func (k *recentKeys) fits(keys []*schema.Vector) bool {
	return k != nil && slices.EqualFunc(k.types, keys, func(t schema.Type, v *schema.Vector) bool { return t.Same(v.Type()) })
}

// add takes note of some changes, and reports whether one's key may have come from another stream.
func (k *recentKeys) add(keys []*schema.Vector, positions *schema.Vector, changes []int) (moved bool) {
	if len(k.newer.streams) >= keysPerGeneration {
		k.floor, k.older, k.newer = max(k.floor, k.older.greatest), k.newer, generation{}
	}
	if k.newer.streams == nil {
		k.newer.streams = make(map[uint64]streamField, len(changes))
	}
	var key []byte
	for _, row := range changes {
		key = key[:0]
		for _, v := range keys {
			key = v.AppendKey(key, row)
		}
		hash, stream := maphash.Bytes(k.seed, key), streamField(position.StreamOf(positions.Bytes(row)))
		if other, seen := k.older.streams[hash]; seen && other != stream {
			moved = true
		}
		if other, seen := k.newer.streams[hash]; seen && other != stream {
			moved, stream = true, severalStreams
		}
		k.newer.streams[hash] = stream
	}
	k.newer.greatest = max(k.newer.greatest, string(positions.Bytes(slices.MaxFunc(changes, positions.Compare))))
	return moved
}

// recentNotes has every note whose position is floor or later.
type recentNotes struct {
	floor string
	byKey map[string]rows.Note
}

// since returns the notes from a position on. It reports false if it may not have them all.
func (n *recentNotes) since(first string) (notes []rows.Note, ok bool) {
	if n == nil || first < n.floor {
		return nil, false
	}
	for _, note := range n.byKey {
		if note.Position >= first {
			notes = append(notes, note)
		}
	}
	return notes, true
}

// add takes note of stored notes. If there are then too many, it drops the older half.
func (n *recentNotes) add(notes []rows.Note) {
	for _, note := range notes {
		if note.Position >= n.floor {
			n.byKey[note.Key] = note
		}
	}
	if len(n.byKey) <= maxRecentNotes {
		return
	}
	positions := make([]string, 0, len(n.byKey))
	for _, note := range n.byKey {
		positions = append(positions, note.Position)
	}
	slices.Sort(positions)
	n.floor = positions[len(positions)-maxRecentNotes/2]
	maps.DeleteFunc(n.byKey, func(_ string, note rows.Note) bool { return note.Position < n.floor })
}
