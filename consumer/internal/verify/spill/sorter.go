package spill

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"
)

// Sorter sorts records by key, with an external merge sort.
type Sorter struct {
	budget  int
	data    []byte // the records of the run that is being gathered, each a sized key and a value
	entries []entry
	runs    Spool
	ends    []int64 // of each run in runs
}

// entry locates a record in Sorter.data. Most comparisons need only the first bytes of its key.
type entry struct {
	head     uint64
	from, to uint32
}

const entrySize = 16

// NewSorter returns a sorter that keeps about budget bytes in memory.
func NewSorter(budget int) *Sorter { return &Sorter{budget: budget} }

// Add copies a record.
func (s *Sorter) Add(key, value []byte) error {
	var head [8]byte
	copy(head[:], key)
	from := len(s.data)
	s.data = append(appendSized(s.data, key), value...)
	s.entries = append(s.entries, entry{binary.BigEndian.Uint64(head[:]), uint32(from), uint32(len(s.data))})
	if len(s.data)+len(s.entries)*entrySize < s.budget {
		return nil
	}
	return s.endRun()
}

func split(record []byte) (key, value []byte) {
	size, n := binary.Uvarint(record)
	return record[n : n+int(size)], record[n+int(size):]
}

func compareKeys(a, b []byte) int {
	a, _ = split(a)
	b, _ = split(b)
	return bytes.Compare(a, b)
}

func (s *Sorter) endRun() error {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return compareKeys(s.data[a.from:], s.data[b.from:])
	})
	for _, e := range s.entries {
		if err := s.runs.Add(s.data[e.from:e.to]); err != nil {
			return err
		}
	}
	s.data, s.entries, s.ends = s.data[:0], s.entries[:0], append(s.ends, s.runs.Size())
	return nil
}

// Each shows visit the values in order of key. A value is valid until visit returns. No record may be added afterwards.
func (s *Sorter) Each(visit func(key, value []byte) error) error {
	const minBuffer = 4 << 10
	if err := s.endRun(); err != nil {
		return err
	}
	s.data, s.entries = nil, nil
	var open readers
	var from int64
	for _, to := range s.ends {
		r := s.runs.section(from, to, max(s.budget/len(s.ends), minBuffer))
		more, err := r.next()
		if err != nil {
			return err
		}
		if more {
			open = append(open, r)
		}
		from = to
	}
	for heap.Init(&open); len(open) > 0; {
		if err := visit(split(open[0].record)); err != nil {
			return err
		}
		more, err := open[0].next()
		switch {
		case err != nil:
			return err
		case more:
			heap.Fix(&open, 0)
		default:
			heap.Pop(&open)
		}
	}
	return nil
}

// Close gives up the records.
func (s *Sorter) Close() error { return s.runs.Close() }

// readers implements heap.Interface, with the least key on top.
type readers []*reader

func (h readers) Len() int           { return len(h) }
func (h readers) Less(i, j int) bool { return compareKeys(h[i].record, h[j].record) < 0 }
func (h readers) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *readers) Push(r any)        { *h = append(*h, r.(*reader)) }

func (h *readers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
