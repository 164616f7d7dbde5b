package rows

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
)

// change is one row of a batch. A version of 0 is NULL, and a cell of 0 is absent.
type change struct {
	key, version int
	cells        [2]int
	deletes      bool
}

// model is a table that applies changes one by one, as sinks.Load describes it.
type model struct {
	rows            map[int]change
	versioned, soft bool
}

func (m model) apply(c change) {
	old, exists := m.rows[c.key]
	switch {
	case m.versioned && c.version != 0 && c.version < old.version:
	case !c.deletes:
		c.cells = [2]int{cmp.Or(c.cells[0], old.cells[0]), cmp.Or(c.cells[1], old.cells[1])}
		m.rows[c.key] = c
	case !m.soft:
		delete(m.rows, c.key)
	case exists:
		old.deletes, old.version = true, cmp.Or(c.version, old.version)
		m.rows[c.key] = old
	}
}

func appendJSON(t *testing.T, v *schema.Vector, text string) {
	t.Helper()
	if err := v.AppendJSON([]byte(text)); err != nil {
		t.Fatal(err)
	}
}

func sieveOf(t *testing.T, changes []change) *Sieve {
	s := &Sieve{Part: sinks.Part{Batch: &schema.Batch{}, Columns: []string{"key", "version", "a", "b"}}}
	for range s.Columns {
		s.Batch.Vectors = append(s.Batch.Vectors, schema.NewVector(schema.Type{Kind: schema.Int, Bits: 64}))
	}
	for row, c := range changes {
		for i, n := range []int{c.key, c.version, c.cells[0], c.cells[1]} {
			switch v := s.Batch.Vectors[i]; {
			case n != 0:
				appendJSON(t, v, fmt.Sprint(n))
			case i == 1:
				appendJSON(t, v, "null")
			default:
				v.AppendAbsent()
			}
		}
		s.Rows, s.Batch.Deletes = append(s.Rows, row), append(s.Batch.Deletes, c.deletes)
	}
	return s
}

// randomChanges gives only deletes a NULL version, since the decoder refuses any other row without one.
func randomChanges(random *rand.Rand, count int, sparse bool) (changes []change) {
	for range count {
		c := change{key: 1 + random.IntN(3), version: 1 + random.IntN(4), deletes: random.IntN(3) == 0}
		for i := range c.cells {
			if !sparse || random.IntN(2) == 0 {
				c.cells[i] = 1 + random.IntN(1000)
			}
		}
		if c.deletes && random.IntN(2) == 0 {
			c.version = 0
		}
		changes = append(changes, c)
	}
	return changes
}

func TestScheduleEqualsApplyingRowsOneByOne(t *testing.T) {
	for seed := range uint64(20_000) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := model{rows: map[int]change{}, versioned: seed&1 != 0, soft: seed&2 != 0}
		for _, c := range randomChanges(random, 3, false) {
			want.apply(c)
		}
		before := maps.Clone(want.rows)
		got := model{maps.Clone(before), want.versioned, want.soft}
		load := sinks.Load{Key: []string{"key"}}
		if want.versioned {
			load.Version = "version"
		}
		if want.soft {
			load.OnDelete = []string{"deleted"}
		}
		changes := randomChanges(random, random.IntN(12), seed&4 != 0)
		for _, c := range changes {
			want.apply(c)
		}
		sieve := sieveOf(t, changes)
		for _, step := range sieve.Schedule(load, sieve.Rows) {
			seen := map[int]bool{}
			for _, row := range step.Rows {
				c := changes[row]
				written := [2]bool{slices.Contains(step.Columns, "a"), slices.Contains(step.Columns, "b")}
				present := [2]bool{c.cells[0] != 0, c.cells[1] != 0}
				if seen[c.key] || c.deletes != step.Deletes || (!c.deletes && written != present) {
					t.Fatalf("seed %d: row %d of %+v does not belong in the step %+v", seed, row, changes, step)
				}
				seen[c.key] = true
				got.apply(c)
			}
		}
		if !maps.Equal(got.rows, want.rows) {
			t.Fatalf("seed %d: %+v on %+v gives %+v, want %+v", seed, changes, before, got.rows, want.rows)
		}
	}
}

func TestScheduleKeepsOnlyTheLastUpsertOfAKey(t *testing.T) {
	cells := [2]int{1, 1}
	sieve := sieveOf(t, []change{{key: 1, cells: cells}, {key: 2, cells: cells}, {key: 1, cells: cells}})
	steps := sieve.Schedule(sinks.Load{Key: []string{"key"}}, sieve.Rows)
	if len(steps) != 1 || !slices.Equal(steps[0].Rows, []int{1, 2}) {
		t.Errorf("got %+v, want one step of rows 1 and 2", steps)
	}
}

// bisect runs Bisect on count rows against a target that takes no group with a bad row in it.
func bisect(t *testing.T, count int, bad func(row int) bool) (taken, refused []int, tries int) {
	sieve := Sieve{began: time.Now()}
	for row := range count {
		sieve.Rows = append(sieve.Rows, row)
	}
	err := sieve.Bisect(sieve.Rows, func(some []int) (*sinks.RefusedRow, error) {
		tries++
		if slices.ContainsFunc(some, bad) {
			return &sinks.RefusedRow{Reason: "bad"}, nil
		}
		taken = append(taken, some...)
		return nil, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if refusal, ok := errors.AsType[*sinks.Refused](sieve.Refusal()); ok {
		for _, r := range refusal.Rows {
			refused = append(refused, r.Row)
		}
	}
	return taken, refused, tries
}

func TestBisectRefusesExactlyTheBadRowsAndKeepsTheOrder(t *testing.T) {
	const count = 64
	for _, bad := range [][]int{nil, {0}, {63}, {5, 6, 40}} {
		isBad := func(row int) bool { return slices.Contains(bad, row) }
		taken, refused, tries := bisect(t, count, isBad)
		if !slices.Equal(refused, bad) || len(taken) != count-len(bad) || !slices.IsSorted(taken) {
			t.Errorf("with %v bad, it refused %v and took %v", bad, refused, taken)
		}
		if limit := 1 + 2*6*len(bad); tries > limit { // Each bad row costs at most two tries on each of six levels.
			t.Errorf("with %v bad, it tried %d times, want at most %d", bad, tries, limit)
		}
	}
}

func TestBisectStopsAtTheLimitAndAtAnError(t *testing.T) {
	if _, refused, _ := bisect(t, 3*minRefused, func(int) bool { return true }); len(refused) != minRefused {
		t.Errorf("it refused %d rows, want %d", len(refused), minRefused)
	}
	var sieve Sieve
	outage, tries := errors.New("outage"), 0
	err := sieve.Bisect([]int{0, 1, 2, 3}, func([]int) (*sinks.RefusedRow, error) {
		tries++
		if tries == 1 {
			return &sinks.RefusedRow{}, nil
		}
		return nil, outage
	})
	if !errors.Is(err, outage) || tries != 2 || sieve.Refusal() != nil {
		t.Errorf("got %v after %d tries, and refused %v", err, tries, sieve.Refusal())
	}
}

func TestAppendUnscaledAgreesWithBigNumbers(t *testing.T) {
	for typeName, values := range map[string][]string{
		"bigint": {"0", "1", "-1", "9223372036854775807", "-9223372036854775808"},
		"decimal(38,2)": {
			"0.00", "-0.01", "1.5", "-128", "999999999999999.99", "92233720368547758.07", "92233720368547758.08",
			"-92233720368547758.08", "-92233720368547758.09", strings.Repeat("9", 30) + ".99", "-" + strings.Repeat("9", 30),
		},
	} {
		v := schema.NewVector(schema.System("").Type(typeName))
		for i, value := range values {
			appendJSON(t, v, value)
			for _, scale := range []int{0, 2, 5} {
				for _, width := range []int{2, 8, 16, 32} {
					exact, _ := new(big.Rat).SetString(fmt.Sprintf("%se%d", value, scale))
					modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*width))
					if !exact.IsInt() || exact.Num().BitLen() >= 8*width {
						continue // The caller must not ask for a number that is not whole or does not fit.
					}
					want := append([]byte{7}, new(big.Int).Mod(exact.Num(), modulus).FillBytes(make([]byte, width))...)
					if got := AppendUnscaled([]byte{7}, v, i, scale, width); !slices.Equal(got, want) {
						t.Errorf("%s %s at scale %d is %x, want %x", typeName, value, scale, got, want)
					}
				}
			}
		}
	}
}
