package verify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/consumer/internal/verify/spill"
)

// A sort key starts with a digest of the row's replace_by values, its group, and then has one of its key, or of all its
// values. What follows puts the stored rows first, and then the changes in order.
const groupBytes, identityBytes = 8, 8 + 16

// maxCellBytes bounds the text that is kept of a value. A digest stands in for the rest of a longer one.
const maxCellBytes = 200

// spell rewrites a cell so that equal values are equal text.
func (c *column) spell(value cell) cell {
	if !value.isValue() {
		return value
	}
	var isNull bool
	c.text = append(c.text[:0], value[1:]...)
	c.spelled, isNull = c.form.Append(append(c.spelled[:0], valueTag), c.text)
	switch {
	case isNull:
		return null
	case len(c.spelled) > maxCellBytes && !c.orders:
		start := strings.ToValidUTF8(string(c.spelled[:maxCellBytes/2]), "")
		return cell(fmt.Sprintf("%s… (sha256 %x)", start, sha256.Sum256(c.spelled[1:])))
	case string(c.spelled) == string(value):
		return value
	}
	return cell(c.spelled)
}

// arranger moves the spool's rows to the sorter.
type arranger struct {
	sorter *spill.Sorter
	added  int64
	// lastReplacement is the sort key of the last replacement. A run's rows mostly share one.
	lastReplacement        []byte
	key, encoded, digested []byte
	cells                  []cell
}

// arrange empties the spool, and returns how many records the sorter has got.
func (v *verification) arrange(ctx context.Context, sorter *spill.Sorter) (int64, error) {
	a := &arranger{sorter: sorter}
	var read int64
	var cells []cell
	err := v.spool.Each(func(encoded []byte) error {
		c := decodeChange(encoded, cells[:0])
		cells = c.cells
		if t := v.scans[c.scan]; t != nil && t.obstacle == "" {
			if err := a.add(t, &c); err != nil {
				return err
			}
		}
		read++
		return v.tell(ctx, "sorting", read, v.spooled)
	})
	if err != nil {
		return 0, err
	}
	return a.added, v.spool.Close()
}

func (a *arranger) add(t *table, c *change) error {
	if c.kind != storedRow {
		var inEffect bool
		c.flags, inEffect = t.lanes[c.lane].flagsOf(c)
		if !inEffect {
			return nil
		}
		t.doubtRemade(c)
	}
	a.spellCells(t, c)
	identity := t.key
	if !t.keyed() {
		identity = t.compared
	}
	digest := a.digest(c, identity)
	a.key = append(a.key[:0], digest[:identityBytes]...)
	if len(t.replaceBy) > 0 {
		digest = a.digest(c, t.replaceBy)
		copy(a.key, digest[:groupBytes])
	}
	if c.is(replaces) && !c.is(unloaded|replayed) {
		if err := a.addReplacement(*c); err != nil {
			return err
		}
	}
	a.key = a.appendOrder(a.key, t, c)
	return a.put(a.key, c)
}

// doubtRemade forgets where a change's value has gone, if its column may have been another one then.
func (t *table) doubtRemade(c *change) {
	for _, remade := range t.remade {
		if c.kind != upsert || c.millis > t.columns[remade].remadeAt || c.cells[remade].isAbsent() {
			continue
		}
		for i, value := range c.cells {
			if i == remade || value == unsent {
				c.cells[i] = unknown
			}
		}
	}
}

func (a *arranger) put(key []byte, c *change) error {
	a.added++
	a.encoded = c.encode(a.encoded[:0])
	return a.sorter.Add(key, a.encoded)
}

// spellCells leaves only the cells that are compared. Without a key no change builds on another, so each is made whole.
func (a *arranger) spellCells(t *table, c *change) {
	a.cells = append(a.cells[:0], c.cells...)
	clear(c.cells)
	for _, i := range t.compared {
		switch value := a.cells[i]; {
		case i == t.deletedAt && value.isValue():
			c.cells[i] = deleted
		case value.isAbsent() && !t.keyed():
			c.cells[i] = t.blank[i]
		default:
			c.cells[i] = t.columns[i].spell(value)
		}
	}
}

func (a *arranger) digest(c *change, columns []int) [sha256.Size]byte {
	a.digested = binary.AppendUvarint(a.digested[:0], uint64(c.scan))
	for _, i := range columns {
		a.digested = append(binary.AppendUvarint(a.digested, uint64(len(c.cells[i]))), c.cells[i]...)
	}
	return sha256.Sum256(a.digested)
}

// addReplacement notes a row's run before all the rows of its group.
func (a *arranger) addReplacement(c change) error {
	key := make([]byte, identityBytes, 2*identityBytes)
	copy(key, a.key[:groupBytes])
	key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(key, uint32(c.lane)), uint64(c.at))
	if bytes.Equal(key, a.lastReplacement) {
		return nil
	}
	a.lastReplacement, c.kind, c.cells = key, replacement, nil
	return a.put(key, &c)
}

// appendOrder puts a key's changes in order of lane and offset. Equal rows of several lanes go by position, and without
// one the deletes come last.
func (a *arranger) appendOrder(key []byte, t *table, c *change) []byte {
	switch {
	case c.kind == storedRow:
		return append(key, byte(storedRow))
	case !t.matches || len(t.lanes) == 1:
		key = append(key, byte(upsert))
	case c.position != "":
		key = append(append(key, byte(upsert)), c.position...)
	default:
		key = append(key, byte(c.kind))
	}
	key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(key, uint32(c.lane)), uint64(c.at))
	return binary.BigEndian.AppendUint64(key, uint64(a.added))
}

// judge compares the stored rows and the changes that have one identity. It is given the stored rows first.
type judge interface {
	add(change)
	finish()
}

// compare gives each identity's records to a judge.
func (v *verification) compare(ctx context.Context, sorter *spill.Sorter, total int64) error {
	var identity [identityBytes]byte
	var current judge
	var replaced replacements
	var read int64
	keyed, keyless := &keyedRows{options: &v.Options}, &equalRows{options: &v.Options}
	err := sorter.Each(func(key, encoded []byte) error {
		c := decodeChange(encoded, make([]cell, 0, 8))
		t := v.scans[c.scan]
		if !bytes.Equal(key[:groupBytes], identity[:groupBytes]) {
			replaced = replaced[:0]
		}
		if current != nil && !bytes.Equal(key[:identityBytes], identity[:]) {
			current.finish()
			current = nil
		}
		copy(identity[:], key)
		if c.kind == replacement {
			replaced.add(c)
		} else if c.kind == storedRow || replaced.spare(&c) {
			if current == nil && t.keyed() {
				current = keyed.begin(t)
			} else if current == nil {
				current = keyless.begin(t)
			}
			current.add(c)
		}
		read++
		return v.tell(ctx, "comparing", read, total)
	})
	if current != nil {
		current.finish()
	}
	return err
}
