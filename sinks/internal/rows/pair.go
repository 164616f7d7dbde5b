package rows

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/position"
)

// Equals is a number of stored rows that equal a row of the part in the load's Match columns, and that have the same
// position.
type Equals struct {
	Row int
	// Position is "" for NULL, and for every row if the load has no Position.
	Position string
	Count    int
}

// Pair finds the row that each delete of a load with Match removes. It calls find once, with deletes that all differ,
// to learn of the stored rows that equal them. It returns the stored rows to remove, and leaves in s.Rows only those to
// insert after that.
func (m *Memory) Pair(s *Sieve, find func(deletes []int) ([]Equals, error)) ([]Equals, error) {
	if !slices.Contains(s.Batch.Deletes, true) && m.latest == "" {
		return nil, nil
	}
	p := pairing{Memory: m, taken: map[int]bool{}}
	digests, groups := newDigester(s, m.load.Match), map[string]*equalRows{}
	groupOf := make([]*equalRows, s.Batch.Len())
	var deletes []int
	for _, row := range s.Rows {
		key := equalNote + digests.of(row)
		if groups[key] == nil {
			groups[key] = &equalRows{key: key}
		}
		groupOf[row] = groups[key]
		if s.Batch.Deletes[row] && !groupOf[row].deleted {
			groupOf[row].deleted, deletes = true, append(deletes, row)
		}
	}
	var stored []Equals
	if len(deletes) > 0 {
		var err error
		stored, err = find(deletes)
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(stored, func(a, b Equals) int { return strings.Compare(a.Position, b.Position) })
	removed := slices.Clone(stored)
	for i, e := range stored {
		removed[i].Count = 0
		groupOf[e.Row].add(candidate{position: e.Position, count: e.Count, stored: &removed[i]})
	}
	for _, row := range s.Rows {
		var at string
		if m.load.Position != "" {
			at = string(s.Vector(m.load.Position).Bytes(row))
		}
		if s.Batch.Deletes[row] {
			p.remove(groupOf[row], at)
		} else {
			p.insert(groupOf[row], at, row)
		}
	}
	s.Rows = slices.DeleteFunc(s.Rows, func(row int) bool { return s.Batch.Deletes[row] || p.taken[row] })
	return slices.DeleteFunc(removed, func(e Equals) bool { return e.Count == 0 }), nil
}

// candidate is one row of the part, or some stored rows, that a delete could take.
type candidate struct {
	position string
	count    int
	row      int
	stored   *Equals // counts those that are taken; nil for a row of the part
}

// equalRows is the rows that have one set of values.
type equalRows struct {
	key     string
	deleted bool
	live    []candidate // in order of position
}

func (g *equalRows) add(c candidate) {
	i := len(g.live)
	for i > 0 && g.live[i-1].position > c.position {
		i--
	}
	g.live = slices.Insert(g.live, i, c)
}

// last returns the index of the latest candidate whose position fits, or none.
func (g *equalRows) last(fits func(position string) bool) int {
	for i, c := range slices.Backward(g.live) {
		if fits(c.position) {
			return i
		}
	}
	return none
}

// pairing applies a part's rows one by one. Records without a key go to any partition, so a delete can overtake its
// row. Equal rows cannot be told apart, so only their number must come out right. A delete therefore goes by the latest
// delete of such a row, which may have taken the row that was meant for this one.
type pairing struct {
	*Memory
	taken map[int]bool // the part's rows that a delete has removed
}

func (p pairing) insert(g *equalRows, at string, row int) {
	if n := p.owing(g); n.Owed > 0 && !position.Wins(at, n.Position) {
		n.Owed--
		p.put(n)
		p.taken[row] = true
	} else if g.deleted {
		g.add(candidate{position: at, count: 1, row: row})
	}
}

// remove takes the latest row that it can, since during a resync the older ones are about to be swept.
func (p pairing) remove(g *equalRows, at string) {
	n := p.owing(g)
	n.Key, n.Position = g.key, max(n.Position, at)
	i := g.last(func(stored string) bool { return position.Wins(at, stored) })
	if i == none {
		i = g.last(func(stored string) bool { return stored <= n.Position })
	}
	if i == none {
		n.Owed++
	} else {
		p.take(g, i)
	}
	if at != "" {
		p.put(n)
	}
}

func (p pairing) take(g *equalRows, i int) {
	c := &g.live[i]
	if c.stored != nil {
		c.stored.Count++
	} else {
		p.taken[c.row] = true
	}
	c.count--
	if c.count == 0 {
		g.live = slices.Delete(g.live, i, i+1)
	}
}

// owing returns a group's note. The rows that were owed before a truncate will lose against that instead.
func (p pairing) owing(g *equalRows) Note {
	n := p.note(g.key)
	if n.Position <= p.note(truncateNote).Position {
		n.Owed = 0
	}
	return n
}
