package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// RequiresRegistered reports whether Admit can refuse.
func (c *Client) RequiresRegistered() bool { return c.options.RequireRegistered }

// Admit returns why RequireRegistered refuses a schema that a record names, or "". It passes if the strategy's
// subject has it and has not deleted it, or if one of others does. record is the Avro or Protobuf full name, or
// the JSON Schema's title. It asks every time, so that registering the schema lifts a hold.
func (c *Client) Admit(ctx context.Context, l Lookup, record string, others ...string) (refusal string, err error) {
	if !c.options.RequireRegistered {
		return "", nil
	}
	var uses []sr.SubjectVersion
	if c.isGlobal(l.ID) {
		uses, err = c.usesOfGlobal(ctx, l)
	} else {
		_, uses, err = c.uses(ctx, l)
	}
	if err != nil {
		return "", c.outage(err)
	}
	var wanted []string
	for _, strategy := range c.options.Strategy.choices() {
		if record != "" || strategy == TopicName {
			wanted = append(wanted, strategy.subject(l, record))
		}
	}
	for _, use := range uses {
		if _, name := splitSubject(use.Subject); slices.Contains(wanted, name) || slices.Contains(others, name) {
			return "", nil
		}
	}
	if len(wanted) == 0 {
		return fmt.Sprintf("require_registered is set, and schema %s has no name to make a subject of", l.ID), nil
	}
	return fmt.Sprintf("require_registered is set, and schema %s is not registered under %s", l.ID, strings.Join(wanted, " or ")), nil
}

// findAlike looks for a version with the same fields and types. A person who registers a schema gives it
// names, comments and defaults of their own, and with those the registry's lookup does not find it.
func (c *Client) findAlike(ctx context.Context, subject string, v Verdict) (Verdict, error) {
	versions, err := c.api.Schemas(ctx, subject)
	if err != nil && !missing(err) {
		return v, c.outage(err)
	}
	for _, known := range versions {
		var theirs, ours any
		if v.Type == Avro && json.Unmarshal([]byte(known.Schema.Schema), &theirs) == nil && json.Unmarshal([]byte(v.Text), &ours) == nil &&
			reflect.DeepEqual(outline(theirs), outline(ours)) {
			v.ID, v.Version = known.ID, known.Version
			return v, nil
		}
	}
	v.Refusal = "require_registered is set, and the subject does not have " + v.Text
	return v, nil
}

// outline leaves of an Avro schema its fields' names and types, in no order.
func outline(schema any) any {
	switch node := schema.(type) {
	case []any:
		branches := map[string]bool{}
		for _, branch := range node {
			branches[fmt.Sprint(outline(branch))] = true
		}
		return branches
	case map[string]any:
		kept := map[string]any{}
		for _, key := range []string{"type", "items", "values", "logicalType", "precision", "scale"} {
			if value, ok := node[key]; ok && value != 0.0 {
				kept[key] = outline(value)
			}
		}
		fields, _ := node["fields"].([]any)
		for _, field := range fields {
			field, _ := field.(map[string]any)
			kept[fmt.Sprint(".", field["name"])] = outline(field["type"])
		}
		if len(kept) == 1 {
			return kept["type"]
		}
		return kept
	}
	return schema
}
