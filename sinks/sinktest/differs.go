package sinktest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schema"
)

// differs says how a value came back changed, or "". One whose mapping was reported as lossy may lose what lossy mappings do.
func differs(sentType schema.Type, sent string, storedType schema.Type, got string, lossy bool) string {
	if lossy && sent == "null" && storedType.Nested() {
		return unless(hollow(jsonTree([]byte(got))), "NULL became a value")
	}
	if sent == "null" || got == "null" {
		return unless(sent == got, "NULL")
	}
	if storedType.Kind == schema.Text && sentType.Kind == schema.JSON {
		_ = json.Unmarshal([]byte(got), &got) // what is no string differs below
		storedType = sentType
	}
	if storedType.Kind == schema.Text && sentType.Nested() {
		_ = json.Unmarshal([]byte(got), &got)
	}
	a, b := schema.NewVector(sentType), schema.NewVector(storedType)
	if (storedType.Kind == schema.Text && sentType.Kind != schema.Text && !storedType.Padded) || (sentType.Nested() && storedType.Kind == schema.JSON) {
		b = schema.NewVector(sentType)
	}
	if err := errors.Join(a.AppendJSON([]byte(sent)), b.AppendJSON([]byte(got))); err != nil {
		return err.Error()
	}
	x, y := a.Format(nil, 0), b.Format(nil, 0)
	switch {
	case sentType.Kind == schema.Int, sentType.Kind == schema.Decimal:
		return unless(schema.CompareDecimals(x, y) == 0, "another number")
	case sentType.Kind == schema.Float:
		return unless(math.Float64bits(a.Float(0)) == math.Float64bits(b.Float(0)) || (math.IsNaN(a.Float(0)) && math.IsNaN(b.Float(0))), "other bits")
	case sentType.Kind == schema.JSON, sentType.Nested():
		return unless(sameTree(jsonTree(x), jsonTree(y), lossy), "other JSON")
	case sentType.Padded, storedType.Padded:
		x, y = bytes.TrimRight(x, " "), bytes.TrimRight(y, " ")
	case lossy && sentType.HasSeconds():
		seconds, nanos := a.Clock(0)
		gotSeconds, gotNanos := b.Clock(0)
		return unless(seconds == gotSeconds && gotNanos == nanos-nanos%int32(math.Pow10(9-storedType.Precision)), "not cut off")
	}
	return unless(bytes.Equal(x, y), "another value")
}

func unless(same bool, why string) string {
	if same {
		return ""
	}
	return why
}

// hollow reports whether a tree has no value in it, as what stands in for a nested NULL has none.
func hollow(tree any) bool {
	switch node := tree.(type) {
	case []any:
		return len(node) == 0
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(node)), func(field any) bool { return !hollow(field) })
	}
	return tree == nil
}

func sameTree(sent, got any, lossy bool) bool {
	same := func(a, b any) bool { return sameTree(a, b, lossy) }
	switch node := sent.(type) {
	case nil:
		return got == nil || (lossy && hollow(got))
	case []any:
		other, ok := got.([]any)
		return ok && slices.EqualFunc(node, other, same)
	case map[string]any:
		other, ok := got.(map[string]any)
		return ok && maps.EqualFunc(node, other, same)
	}
	return reflect.DeepEqual(sent, got)
}

// jsonTree keeps numbers exact, and equal whatever zeros end them.
func jsonTree(text []byte) any {
	var tree any
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	if in.Decode(&tree) != nil {
		return string(text)
	}
	var tidy func(any) any
	tidy = func(node any) any {
		switch node := node.(type) {
		case json.Number:
			if strings.Contains(string(node), ".") {
				return json.Number(strings.TrimSuffix(strings.TrimRight(string(node), "0"), "."))
			}
		case []any:
			for i := range node {
				node[i] = tidy(node[i])
			}
		case map[string]any:
			for name := range node {
				node[name] = tidy(node[name])
			}
		}
		return node
	}
	return tidy(tree)
}
