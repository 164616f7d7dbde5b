package resync

import (
	"testing"

	"github.com/driftgate/driftgate/consumer/internal/decode"
)

func TestWhichSignalsFilterATable(t *testing.T) {
	own := []Signal{{"shop", `{"data": {"data-collections": ["public.orders"]}}`}}
	conditionFor := func(pattern string) string {
		return `{"type": "execute-snapshot", "data": {"data-collections": ["public.orders", "public.items"],
			"additional-conditions": [{"data-collection": "` + pattern + `", "filter": "id > 5"}]}}`
	}
	for name, test := range map[string]struct {
		key, value string
		want       bool
	}{
		"by name":           {"shop", conditionFor("public.orders"), true},
		"by pattern":        {"shop", conditionFor(`PUBLIC\\.ord.*`), true},
		"quoted":            {"shop", conditionFor(`\"public\".\"orders\"`), true},
		"with its database": {"shop", conditionFor("app.public.orders"), true},
		"by Java's pattern": {"shop", conditionFor("public.(?!items).*"), true},
		"in the older form": {"shop", `{"id": 7, "type": "execute-snapshot",
			"data": {"data-collections": ["public.orders"], "additional-condition": "id > 5"}}`, true},
		"another table":     {"shop", conditionFor("public.items"), false},
		"a longer name":     {"shop", conditionFor("public.orders_old"), false},
		"another connector": {"depot", conditionFor("public.orders"), false},
		"no condition": {"shop", `{"type": "execute-snapshot",
			"data": {"data-collections": ["public.orders"], "additional-conditions": []}}`, false},
		"no signal": {"shop", "hello", false},
	} {
		q := requests{ids: map[string]bool{}}
		q.add(decode.Record{Key: []byte(test.key), Value: []byte(test.value)}, own)
		if got := q.filtered != ""; got != test.want {
			t.Errorf("%s: filtered is %t", name, got)
		}
	}
}
