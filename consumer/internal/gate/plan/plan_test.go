package plan

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/routing"
	"github.com/driftgate/driftgate/sinks/state"
)

func TestEveryCauseHasARemedyAndARunbook(t *testing.T) {
	find := func(path, pattern string) (found []string) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
			found = append(found, match[1])
		}
		return found
	}
	declared, runbooks := find("causes.go", `Cause = "(\w+)"`), find("../../../../docs/holds.md", "(?m)^## `(\\w+)`$")
	if len(declared) != len(remedies) {
		t.Errorf("%d causes are declared, and %d have an entry in remedies", len(declared), len(remedies))
	}
	for _, cause := range declared {
		if !slices.Contains(runbooks, cause) {
			t.Errorf("docs/holds.md has no section for %s", cause)
		}
	}
}

func TestWhichApprovalsCount(t *testing.T) {
	earlier := map[string][]state.Approval{"a": {{As: AsIgnore}}, "b": {{As: AsApply}}}
	for _, c := range []struct {
		latest, id, want string
	}{
		{"", "a", "ignore"},
		{AsNewColumn, "a", "ignore new_column"},
		{AsIgnore, "a", "ignore"},
		{AsSkip, "a", "skip"},
		{AsSkip, "b", "apply"},
		{AsApply, "another plan", ""},
	} {
		lane := Lane{Hold: &state.Hold{Plan: "a", Earlier: earlier}}
		if c.latest != "" {
			lane.Hold.Approval = &state.Approval{As: c.latest}
		}
		var got []string
		for _, a := range lane.Approvals(c.id) {
			got = append(got, a.As)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("after %q, plan %s has the approvals %v, want %q", c.latest, c.id, got, c.want)
		}
	}
}

func TestWhenBadRowsAreAFlood(t *testing.T) {
	for _, c := range []struct{ oneIn, records, passing int }{
		{1, floodRows, floodRows}, {1, 2 * floodRows, floodRows}, {2, 5 * floodSpan, 5 * floodSpan},
	} {
		events, bad := make([]*routing.Event, c.records), make([][]decode.BadRow, c.records)
		for i := range events {
			events[i] = &routing.Event{Event: &decode.Event{Rows: 1}, Options: &routing.Options{}}
			if i%c.oneIn == 0 {
				bad[i] = []decode.BadRow{{}}
			}
		}
		passing, _, b := BadRows{}.Check(Lane{}, events, bad)
		if passing != c.passing || (b != nil) != (passing < c.records) {
			t.Errorf("with one in %d of %d bad, %d pass and the block is %v; want %d", c.oneIn, c.records, passing, b, c.passing)
		}
	}
}

func TestWhichOfTwoSchemasIsOlder(t *testing.T) {
	then := time.Now().Add(-time.Hour).UTC()
	newest := state.Feeder{
		Schema: "newest", Accepted: []string{"accepted"}, Subject: "s", Version: 5,
		Since: state.Position{Partition: 0, Offset: 100, Time: then},
	}
	for name, c := range map[string]struct {
		schema       decode.Schema
		record       decode.Record
		older, equal bool
	}{
		"the newest itself":      {schema: decode.Schema{Fingerprint: "newest"}},
		"at a lower offset":      {record: decode.Record{Offset: 99, Time: time.Now()}, older: true},
		"at a higher offset":     {record: decode.Record{Offset: 101, Time: then.Add(-time.Second)}},
		"earlier elsewhere":      {record: decode.Record{Partition: 1, Offset: 500, Time: then.Add(-time.Second)}, older: true},
		"as late elsewhere":      {decode.Schema{OneRow: true}, decode.Record{Partition: 1, Time: then}, false, true},
		"accepted before":        {decode.Schema{OneRow: true, Fingerprint: "accepted"}, decode.Record{Offset: 101}, true, false},
		"a lower version, later": {decode.Schema{Registered: decode.Registered{Subject: "s", Version: 4}}, decode.Record{Offset: 101}, true, false},
	} {
		d := &Decision{Event: &routing.Event{Event: &decode.Event{Record: c.record}}, schema: &c.schema, feeder: &newest}
		if d.schemaIsOlder() != c.older || d.orderIsUnknown() != c.equal {
			t.Errorf("%s: older is %t, and the order is unknown: %t", name, d.schemaIsOlder(), d.orderIsUnknown())
		}
	}
}

func TestATablesNameCannotBeTakenForAFlagOrACommand(t *testing.T) {
	got := []string{command("approve", "--as skip", "--all"), command("reset", "--to earliest", "a; b")}
	if want := []string{"driftgate approve --as skip -- '--all'", "driftgate reset 'a; b' --to earliest"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
