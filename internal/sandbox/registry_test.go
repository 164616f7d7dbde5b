package sandbox

import (
	"net/http/httptest"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func record(fields string) sr.Schema {
	return sr.Schema{Schema: `{"type": "record", "name": "R", "fields": [` + fields + `]}`}
}

func TestVerdicts(t *testing.T) {
	const (
		anInt, aLong, aString = `{"name": "a", "type": "int"}`, `{"name": "a", "type": "long"}`, `{"name": "a", "type": "string"}`
		required, optional    = anInt + `, {"name": "b", "type": "int"}`, anInt + `, {"name": "b", "type": "int", "default": 0}`
		decimal               = `{"name": "a", "type": {"type": "bytes", "logicalType": "decimal", "precision": `
	)
	for _, c := range []struct {
		level    sr.CompatibilityLevel
		before   []string
		proposed string
		want     bool
	}{
		{sr.CompatBackward, nil, anInt, true},
		{sr.CompatBackward, nil, `{"name": "a", "type": "nonsense"}`, false},
		{sr.CompatBackward, nil, `{"name": "a-b", "type": "int"}`, true},
		{sr.CompatBackward, []string{anInt}, aLong, true},
		{sr.CompatBackward, []string{anInt}, aString, false},
		{sr.CompatBackward, []string{anInt}, required, false},
		{sr.CompatBackward, []string{anInt}, `{"name": "z", "type": "int", "aliases": ["a"]}`, true},
		{sr.CompatBackward, []string{decimal + `4}}`}, decimal + `9}}`, true},
		{sr.CompatBackward, []string{anInt, optional}, required, true},
		{sr.CompatBackwardTransitive, []string{anInt, optional}, required, false},
		{sr.CompatForward, []string{anInt}, aLong, false},
		{sr.CompatForward, []string{anInt}, required, true},
		{sr.CompatFull, []string{anInt}, required, false},
		{sr.CompatFull, []string{anInt}, optional, true},
		{sr.CompatNone, []string{anInt}, aString, true},
	} {
		server := httptest.NewServer(newRegistry())
		client, err := sr.NewClient(sr.URLs(server.URL))
		for _, fields := range c.before {
			if err == nil {
				_, err = client.CreateSchema(t.Context(), "a/b", record(fields))
			}
		}
		if err != nil || client.SetCompatibility(t.Context(), sr.SetCompatibility{Level: c.level}, "a/b")[0].Err != nil {
			t.Fatal(err)
		}
		verdict, err := client.CheckCompatibility(t.Context(), "a/b", -2, record(c.proposed))
		_, refusal := client.CreateSchema(t.Context(), "a/b", record(c.proposed))
		if (len(c.before) > 0 && (err != nil || verdict.Is != c.want)) || (refusal == nil) != c.want {
			t.Errorf("%s after %v under %s: %+v, %v; registering gives %v", c.proposed, c.before, c.level, verdict, err, refusal)
		}
		server.Close()
	}
}
