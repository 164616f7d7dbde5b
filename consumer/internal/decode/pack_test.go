package decode

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAPackIsItsRecords(t *testing.T) {
	p := newTopic(t)
	p.shaping.Metadata = true
	rapid.Check(t, func(t *rapid.T) {
		var singles []*Event
		keyed := rapid.Bool().Draw(t, "keyed")
		for i, offset := 0, int64(0); i < rapid.IntRange(2, 40).Draw(t, "records"); i++ {
			r := message("", fmt.Sprintf(`{"id": %d, "note": %q}`, i, rapid.StringMatching(`[a-z]{0,30}`).Draw(t, "note")))
			if keyed {
				r.Key = fmt.Appendf(nil, `{"id": %d}`, i)
			}
			if rapid.Bool().Draw(t, "traced") {
				r.Headers = []Header{{"trace", []byte{byte(i)}}}
			}
			offset += rapid.Int64Range(1, 3).Draw(t, "gap")
			r.Offset, r.Time = offset, time.UnixMilli(offset*7)
			singles = append(singles, &Event{Record: r})
		}
		stream := p.Stream("topic")
		for _, e := range singles {
			p.must(stream.Decode(p.Context(), e))
		}
		pack := new(*singles[0])
		for i, e := range singles[1:] {
			if !pack.Absorb(e, len(singles)-i) {
				t.Fatalf("record %d does not join", i+1)
			}
		}
		pack.Seal()
		from := rapid.Int64Range(0, pack.End()-1).Draw(t, "from")
		pack, singles = pack.From(from), slices.DeleteFunc(singles, func(e *Event) bool { return e.Offset < from })
		if got := slices.Collect(pack.Records()); !reflect.DeepEqual(got, singles) {
			t.Fatalf("the pack has %v, want %v", got, singles)
		}
		shape := p.shape(singles[0])
		rows := func(events ...*Event) (cells []string) {
			b := shape.NewBuilder()
			for _, e := range events {
				if bad := b.Add(e, nil); bad != nil {
					t.Fatal(bad)
				}
			}
			for _, v := range b.Batch(time.Time{}).Vectors {
				for row := range v.Len() {
					cells = append(cells, string(v.FormatJSON(nil, row)))
				}
			}
			b.Recycle()
			return cells
		}
		if got, want := rows(pack), rows(singles...); !slices.Equal(got, want) || len(got) != 6*len(singles) {
			t.Fatalf("the pack loads %v, and its records %v", got, want)
		}
	})
}
