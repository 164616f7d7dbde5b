package events

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/driftgate/driftgate/schema"
)

// vectors are the cases that the Python client passes too.
type vectors struct {
	Values []struct{ Dtype, Given, Text, Want, Refused string }
	Runs   []struct {
		Name, Key, Refused string
		Limit              int
		Event              ExtractResult
		Rows, Messages     []json.RawMessage
	}
	Reports struct {
		Records       []string
		Subscriptions []struct {
			Filter Subscription
			IDs    string
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readVectors(t *testing.T) (v vectors) {
	if err := json.Unmarshal(must(os.ReadFile("testdata/vectors.json")), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// given makes a value as drivers give it.
func given(kind, text string) any {
	layouts := map[string]string{
		"date": time.DateOnly, "time": time.TimeOnly, "local": "2006-01-02T15:04:05", "instant": time.RFC3339, "mean time": "2006-01-02T15:04:05-07:00:00",
	}
	switch kind {
	case "null":
		return nil
	case "bool":
		return text == "true"
	case "integer":
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return must(strconv.ParseUint(text, 10, 64))
	case "float":
		return must(strconv.ParseFloat(text, 64))
	case "decimal":
		return []byte(text)
	case "text", "postgres text":
		return text
	case "broken text":
		return "\xff"
	case "bytes", "uuid":
		return must(hex.DecodeString(strings.ReplaceAll(text, "-", "")))
	case "microseconds":
		return must(time.ParseDuration(text + "us"))
	}
	return must(time.Parse(layouts[kind], text))
}

func TestValues(t *testing.T) {
	const system = schema.System("postgres")
	for _, c := range readVectors(t).Values {
		value, err := wireValue(given(c.Given, c.Text), system.Type(c.Dtype), system)
		if c.Refused != "" {
			if err == nil || !strings.Contains(err.Error(), c.Refused) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%v: got the error %v", c, err)
			}
			continue
		}
		if got := string(must(marshal(value))); err != nil || got != c.Want {
			t.Errorf("%v: got %s, %v", c, got, err)
		}
		if err := schema.NewVector(system.Type(c.Dtype)).AppendJSON([]byte(c.Want)); err != nil {
			t.Errorf("%v: a pipeline refuses it: %v", c, err)
		}
	}
}

func compact(value json.RawMessage) []byte {
	var b bytes.Buffer
	return must(&b, json.Compact(&b, value)).Bytes()
}

// split gives each message after its key and a space.
func split(e ExtractResult, limit int, rows []json.RawMessage) (messages []string, err error) {
	s, err := newSplitter(e, limit, func(key, value []byte) error {
		messages = append(messages, fmt.Sprintf("%s %s", key, value))
		return nil
	})
	for i := 0; i < len(rows) && err == nil; i++ {
		err = s.add(&s.artifact.Rows, compact(rows[i]))
	}
	if err == nil {
		err = s.finish()
	}
	return messages, err
}

func TestRuns(t *testing.T) {
	for _, c := range readVectors(t).Runs {
		got, err := split(c.Event, c.Limit, c.Rows)
		var want []string
		for _, message := range c.Messages {
			want = append(want, fmt.Sprintf("%s %s", c.Key, compact(message)))
		}
		if (err != nil) != (c.Refused != "") || !strings.Contains(fmt.Sprint(err), c.Refused) || (err == nil && fmt.Sprint(got) != fmt.Sprint(want)) {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", c.Name, err, got, want)
		}
	}
}

func TestPartsFitAndLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rows, back []json.RawMessage
		for _, text := range rapid.SliceOf(rapid.StringN(0, 20, 20)).Draw(t, "texts") {
			rows = append(rows, must(marshal([]string{text})))
		}
		limit := rapid.IntRange(520, 900).Draw(t, "limit")
		messages := must(split(ExtractResult{Source: Source{Table: "t"}, Schema: []Column{{Name: "c", Dtype: "text"}}, State: []byte("1")}, limit, rows))
		for i, message := range messages {
			var e ExtractResult
			must(0, json.Unmarshal([]byte(message[len("t "):]), &e))
			last := i == len(messages)-1
			if len(message)-len(" ")+recordOverhead > limit || e.Run.Part != i || e.Run.Last != last || (e.State != nil) != last {
				t.Fatalf("part %d is %s", i, message)
			}
			back = append(back, e.Artifact.Rows...)
		}
		if fmt.Sprint(back) != fmt.Sprint(rows) {
			t.Fatalf("got %s", back)
		}
	})
}

func TestSelecting(t *testing.T) {
	reports := readVectors(t).Reports
	for _, c := range reports.Subscriptions {
		selector := must(newSelector(c.Filter))
		var ids []string
		for _, record := range reports.Records {
			if r, ok := selector.next([]byte(record)); ok {
				ids = append(ids, r.ID)
			}
		}
		if got := strings.Join(ids, " "); got != c.IDs {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
