package bigquery

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/schema"
)

const mib, gib = 1 << 20, 1 << 30

// simulate gives each table a batch every minute, and returns the bill and each table's number of merges. A table grows
// by so much a minute.
func simulate(sizes []int64, growth int64, span time.Duration) (billed int64, merges []int) {
	b, now := newBudget(defaultBytesPerDay), time.Unix(0, 0)
	b.now = func() time.Time { return now }
	accounts, merges := make([]account, len(sizes)), make([]int, len(sizes))
	for minute := range int64(span / time.Minute) {
		now = now.Add(time.Minute)
		for i, size := range sizes {
			var bill int64
			if b.allows(fmt.Sprint(i), accounts[i]) {
				bill = size + minute*growth
				merges[i]++
			}
			accounts[i], billed = b.charge(fmt.Sprint(i), accounts[i], bill), billed+bill
			b.observe(fmt.Sprint(i), accounts[i])
		}
	}
	return billed, merges
}

func TestTheBudgetIsKeptAndUsed(t *testing.T) {
	const days = 5
	for name, sizes := range map[string][]int64{
		"one table":           {10 * gib},
		"30 alike":            slices.Repeat([]int64{gib}, 30),
		"small beside a huge": {100 * mib, 2000 * gib},
		"mixed":               {20 * mib, 300 * mib, gib, gib, 5 * gib, 40 * gib},
	} {
		billed, merges := simulate(sizes, 0, days*day)
		most := int64(days * defaultBytesPerDay * 1.05)
		for _, size := range sizes {
			most += size // A merge is paid for afterwards.
		}
		if billed > most || billed < days*defaultBytesPerDay*8/10 {
			t.Errorf("%s: billed for %d GiB", name, billed/gib)
		}
		if fair := min(days*defaultBytesPerDay/int64(len(sizes))/sizes[0], days*1440); int64(merges[0]) < fair/2 {
			t.Errorf("%s: the first table merged %d times, and its share allows %d", name, merges[0], fair)
		}
	}
}

func TestABackfillIsNotQuadratic(t *testing.T) {
	short, _ := simulate([]int64{0}, 200*mib, 4*time.Hour)
	long, merges := simulate([]int64{0}, 200*mib, 40*time.Hour)
	if long > 15*short || merges[0] > 20 {
		t.Errorf("ten times the rows took %d merges, and %d GiB against %d", merges[0], long/gib, short/gib)
	}
}

func TestARaisedBudgetAppliesToWhatIsOwed(t *testing.T) {
	owed := account{Owed: 100 * gib, AsOf: time.Now().Add(-time.Hour)}
	if newBudget(defaultBytesPerDay).allows("t", owed) || !newBudget(2500*gib).allows("t", owed) {
		t.Error("an hour pays off 100 GiB at 2,500 GiB a day, and not at the default")
	}
}

func TestEstimate(t *testing.T) {
	s := settings{loadsPerDay: defaultLoadsPerDay, bytesPerDay: defaultBytesPerDay}
	got := strings.Join(s.estimate(map[schema.Name]int64{ordersName: 10 * gib, {Table: "a"}: gib, {Table: "new"}: 0}), "\n")
	for _, want := range []string{"$0.51 to $1.29 for 4,320 batches", "$1.22 a day", "up to 2 h for landing.orders"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in\n%s", want, got)
		}
	}
}
