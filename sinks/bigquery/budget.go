package bigquery

import (
	"sync"
	"time"
)

const (
	// defaultBytesPerDay is a thousandth of a project's default quota, so it can stop nobody else's queries.
	defaultBytesPerDay = 200 << 30
	minBytesPerDay     = 1e9
	// minBill is what a statement is billed for at least, for each table that it reads.
	minBill = 10 << 20
	day     = 24 * time.Hour
)

// account is what a table owes for its merges. It merges again once its share of the budget has paid that off. The
// account is stored with each merge, so all instances go by it, and a restart does not begin a new budget.
type account struct {
	Owed int64     `json:"owed,omitempty"` // in bytes, at the time AsOf
	AsOf time.Time `json:"as_of,omitzero"`
	// Until is when it was then expected to be paid off. Other tables count this one as sharing the budget until then.
	Until time.Time `json:"until,omitzero"`
	// LastBill is what the latest merge was billed for, if BigQuery said so.
	LastBill int64 `json:"last_bill,omitempty"`
}

// budget divides bytes_per_day equally among the tables that owe something. It is safe for concurrent use.
type budget struct {
	bytesPerDay int64
	// exempt is the size up to which a table never waits, because its merge costs no more than adding to a backlog.
	exempt int64
	now    func() time.Time

	mu    sync.Mutex
	owing map[string]time.Time // the latest Until that is known of each table, by the key of its head
}

func newBudget(bytesPerDay int64) *budget {
	return &budget{bytesPerDay: bytesPerDay, exempt: minBill, now: time.Now, owing: map[string]time.Time{}}
}

// observe learns of a stored account.
func (b *budget) observe(table string, a account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owing[table] = a.Until
}

// share returns the bytes a second at which a table pays off what it owes.
func (b *budget) share(table string, now time.Time) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	tables := 1
	for other, until := range b.owing {
		if !until.After(now) {
			delete(b.owing, other)
		} else if other != table {
			tables++
		}
	}
	return float64(b.bytesPerDay) / day.Seconds() / float64(tables)
}

// charge returns a table's account as of now, with so many bytes more. A charge of 0 only brings it up to date.
func (b *budget) charge(table string, a account, bytes int64) account {
	const maxWait = 100 * 365 * day // A Duration ends not far beyond.
	now := b.now()
	share := b.share(table, now)
	left := max(float64(a.Owed)-max(now.Sub(a.AsOf), 0).Seconds()*share, 0)
	a.Owed, a.AsOf = max(int64(left)+bytes, 0), now
	a.Until = now.Add(time.Duration(min(float64(a.Owed)/share, maxWait.Seconds()) * float64(time.Second)))
	return a
}

// allows reports whether a table may merge now.
func (b *budget) allows(table string, a account) bool { return b.charge(table, a, 0).Owed == 0 }
