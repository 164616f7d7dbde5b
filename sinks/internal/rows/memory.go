package rows

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/internal/position"
	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// Note is a position that a sink remembers for a table. The sink stores notes as they are, one for each Key.
type Note struct {
	Key      string // at most NoteKeyLength digits and lower-case letters
	Position string
	// Owed counts the deletes, in a table without a key, that came before their rows did.
	Owed int
}

// NoteKeyLength is what the column of Note.Key must hold.
const NoteKeyLength = 1 + 2*digestBytes

// A note's key starts with its kind. It goes on with a digest of a row's values or, for a truncate, of any shard's name.
const (
	truncateNote = "t"
	deleteNote   = "d"
	sparseNote   = "s" // a change with absent cells
	equalNote    = "e" // the deletes of equal rows
)

// Recall reads a table's notes whose position is at least since. If keys is not nil, it need read only those notes. If
// limit is not 0, it may stop after that many.
type Recall func(since string, keys []string, limit int) ([]Note, error)

// Memory applies the notes of one table to one load, and works out the new notes. A sink calls Sift for each part, then
// Pair if the load has Match, and commits Changed with the rows. No other load may commit in between.
type Memory struct {
	load     sinks.Load
	recall   Recall
	recalled map[string]Note // those that can matter to the present part
	changed  map[string]Note
	latest   string // the greatest position in both
}

// NewMemory returns the Memory for a load. Without a Position, it never calls recall.
func NewMemory(l sinks.Load, recall Recall) *Memory {
	return &Memory{load: l, recall: recall, recalled: map[string]Note{}, changed: map[string]Note{}}
}

const (
	noPosition   = "the change has no position in its source"
	deletedLater = "the source deleted this row after the change was made"
)

// Sift finds the rows that lose against a remembered delete or truncate. Schedule puts those into steps of their own;
// without a key, they are taken out of s.Rows. It may return sinks.ErrOvertaken.
func (m *Memory) Sift(s *Sieve) error {
	if m.load.Position == "" {
		return nil
	}
	positions := s.Vector(m.load.Position)
	s.Rows = slices.DeleteFunc(s.Rows, func(row int) bool {
		malformed := positions.Null(row) || len(positions.Bytes(row)) != position.Length
		if malformed {
			s.Refuse(sinks.RefusedRow{Row: row, Column: m.load.Position, Reason: noPosition})
		}
		return malformed
	})
	if len(s.Rows) == 0 {
		return nil
	}
	if err := m.recallFor(s); err != nil {
		return err
	}
	if len(m.load.Key) > 0 {
		return m.siftByKey(s)
	}
	if truncate := m.note(truncateNote).Position; truncate != "" {
		s.Rows = slices.DeleteFunc(s.Rows, func(row int) bool {
			return !position.Wins(string(positions.Bytes(row)), truncate)
		})
	}
	return nil
}

func (m *Memory) siftByKey(s *Sieve) error {
	positions, keys := s.Vector(m.load.Position), newDigester(s, m.load.Key)
	isSparse, shards := sparseRows(s), m.shards(s)
	s.lost = make([]bool, s.Batch.Len())
	truncated := m.note(truncateNote).Position
	key := make([]byte, 1, NoteKeyLength)
	// noteOf returns the position in a note of the present row's key. It allocates nothing.
	noteOf := func(kind string) string {
		copy(key, kind)
		if n, ok := m.changed[string(key)]; ok {
			return n.Position
		}
		return m.recalled[string(key)].Position
	}
	for _, row := range s.Rows {
		deletes := s.Batch.Deletes[row]
		if !deletes && string(positions.Bytes(row)) >= m.latest && !isSparse(row) {
			continue // It wins against every note, and leaves none.
		}
		key = keys.appendTo(key[:1], row)
		deleted, overtook := noteOf(deleteNote), noteOf(sparseNote)
		var ofShard string
		if shards != nil {
			ofShard = m.note(truncateKey(shards.Bytes(row))).Position
		}
		if !deletes && !isSparse(row) && truncated == "" && ofShard == "" && deleted == "" && overtook == "" {
			continue
		}
		at, digest := string(positions.Bytes(row)), string(key[1:])
		switch {
		case m.load.OnlyNew && !deletes && at < max(truncated, ofShard, deleted):
			// A dead letter comes out of its stream's order.
			s.Refuse(sinks.RefusedRow{Row: row, Reason: deletedLater})
		case !position.Wins(at, truncated) || !position.Wins(at, ofShard) || !position.Wins(at, deleted):
			s.lost[row] = true
		case deletes:
			m.raise(deleteNote+digest, at)
		case !position.Wins(at, overtook) && !m.load.MayOvertake:
			return sinks.ErrOvertaken
		case isSparse(row):
			m.raise(sparseNote+digest, at)
		}
	}
	return nil
}

// shards returns the shard of each row, or nil if the key has none.
func (m *Memory) shards(s *Sieve) *schema.Vector {
	if !slices.Contains(m.load.Key, evolution.SourceColumn) {
		return nil
	}
	return s.Vector(evolution.SourceColumn)
}

// truncateKey returns the key of the note of a shard's truncate or, without a shard, of the whole table's.
func truncateKey(shard []byte) string {
	if len(shard) == 0 {
		return truncateNote
	}
	digest := sha256.Sum256(shard)
	return truncateNote + hex.EncodeToString(digest[:digestBytes])
}

// sparseRows returns the test of whether a row has an absent cell.
func sparseRows(s *Sieve) func(row int) bool {
	sparse := s.sparseVectors()
	return func(row int) bool {
		for _, v := range sparse {
			if v.Absent(row) {
				return true
			}
		}
		return false
	}
}

// recallFor reads the notes that the part's rows could lose against. Unless a partition is behind, there are few or
// none, and no row's digest is needed to find them.
func (m *Memory) recallFor(s *Sieve) error {
	clear(m.recalled)
	if len(m.load.Match) > 0 && slices.Contains(s.Batch.Deletes, true) {
		_, err := m.read("", m.noteKeys(s), 0) // A delete adds to what is owed, however old that is.
		return err
	}
	positions := s.Vector(m.load.Position)
	since := string(positions.Bytes(slices.MinFunc(s.Rows, positions.Compare)))
	const spare = 1000
	limit := len(s.Rows) + spare
	found, err := m.read(since, nil, limit)
	if err == nil && found >= limit {
		_, err = m.read(since, m.noteKeys(s), 0)
	}
	return err
}

// noteKeys lists the keys of all notes that a part's rows can have.
func (m *Memory) noteKeys(s *Sieve) []string {
	columns, kinds := m.load.Key, []string{deleteNote, sparseNote}
	if len(columns) == 0 {
		columns, kinds = m.load.Match, []string{equalNote}
	}
	keys, digests := []string{truncateNote}, newDigester(s, columns)
	shards := m.shards(s)
	for _, row := range s.Rows {
		if shards != nil {
			keys = append(keys, truncateKey(shards.Bytes(row)))
		}
		digest := digests.of(row)
		for _, kind := range kinds {
			keys = append(keys, kind+digest)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// read recalls notes, less those that the load forgets, and returns how many the sink gave.
func (m *Memory) read(since string, keys []string, limit int) (int, error) {
	forget := m.load.Forget
	if forget != nil && forget.All {
		return 0, nil
	}
	notes, err := m.recall(since, keys, limit)
	for _, n := range notes {
		if len(n.Position) != position.Length {
			continue
		}
		if forget == nil || position.OffsetOf(n.Position) >= forget.Before[position.StreamOf(n.Position)] {
			m.recalled[n.Key], m.latest = n, max(m.latest, n.Position)
		}
	}
	return len(notes), err
}

// note returns the note of a key, which has no Position if there is none.
func (m *Memory) note(key string) Note {
	if n, ok := m.changed[key]; ok {
		return n
	}
	return m.recalled[key]
}

func (m *Memory) put(n Note) { m.changed[n.Key], m.latest = n, max(m.latest, n.Position) }

func (m *Memory) raise(key, at string) {
	if at > m.note(key).Position {
		m.put(Note{Key: key, Position: at})
	}
}

// Changed returns, in order of key, the notes to store in place of any with the same key. They include that of the
// load's Truncate.
func (m *Memory) Changed() ([]Note, error) {
	if at := m.load.Truncate; at != "" {
		key := truncateKey([]byte(m.load.TruncatedShard))
		if _, err := m.read(at, []string{key}, 0); err != nil {
			return nil, err
		}
		m.raise(key, at)
	}
	return slices.SortedFunc(maps.Values(m.changed), func(a, b Note) int { return strings.Compare(a.Key, b.Key) }), nil
}
