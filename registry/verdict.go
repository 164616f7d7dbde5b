package registry

import (
	"context"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/registry/avro"
	"github.com/driftgate/driftgate/schema"
)

const (
	latestVersion = -1
	allVersions   = -2
	unprocessable = http.StatusUnprocessableEntity
)

// Verdict is the registry's view of a schema.
type Verdict struct {
	Refusal     string // why it cannot be had, or ""
	ID, Version int    // under which the subject has it, or 0
	// Type and Text are the schema as it was put to the registry.
	Type Type
	Text string
}

func (v Verdict) schema() sr.Schema { return sr.Schema{Schema: v.Text, Type: v.Type} }

// Check writes columns as an Avro record, and judges that.
func (c *Client) Check(ctx context.Context, subject, recordName string, columns []schema.Column) (Verdict, error) {
	latest, err := c.Latest(ctx, subject)
	if err != nil {
		return Verdict{}, err
	}
	// Avro refuses records of different names, and the name is none of the producer's doing.
	if latest != nil && avro.NameOf(latest.Text) != "" {
		recordName = avro.NameOf(latest.Text)
	}
	return c.judge(ctx, subject, latest != nil, Verdict{Text: avro.Record(recordName, columns)})
}

// Judge puts a schema to its subject's compatibility check, unless the subject has it. It registers nothing.
func (c *Client) Judge(ctx context.Context, subject string, language Type, text string) (Verdict, error) {
	latest, err := c.Latest(ctx, subject)
	if err != nil {
		return Verdict{}, err
	}
	return c.judge(ctx, subject, latest != nil, Verdict{Type: language, Text: text})
}

func (c *Client) judge(ctx context.Context, subject string, exists bool, v Verdict) (Verdict, error) {
	if exists {
		known, err := c.api.LookupSchema(ctx, subject, v.schema())
		if err == nil {
			v.ID, v.Version = known.ID, known.Version
			return v, nil
		}
		if !missing(err) && statusOf(err) != unprocessable {
			return v, c.outage(err)
		}
	}
	if c.options.RequireRegistered {
		return c.findAlike(ctx, subject, v)
	}
	if !exists {
		return v, nil
	}
	ctx = sr.WithParams(ctx, sr.Verbose)
	result, err := c.api.CheckCompatibility(ctx, subject, allVersions, v.schema())
	if statusOf(err) == http.StatusNotFound { // older registries check only against one version
		result, err = c.api.CheckCompatibility(ctx, subject, latestVersion, v.schema())
	}
	switch {
	case statusOf(err) == unprocessable:
		v.Refusal = err.Error()
	case err != nil:
		return v, c.outage(err)
	case !result.Is:
		v.Refusal = refusal(result.Messages)
	}
	return v, nil
}

// refusal leaves out the copy of the old schema that Confluent's registry appends.
func refusal(messages []string) string {
	reason := "incompatible"
	for _, message := range messages {
		if !strings.HasPrefix(message, "{oldSchema:") {
			reason += "; " + message
		}
	}
	return reason
}

// Register adds a judged schema to its subject, and returns the verdict with its id and version or with a refusal.
func (c *Client) Register(ctx context.Context, subject string, v Verdict) (Verdict, error) {
	id, err := c.api.RegisterSchema(ctx, subject, v.schema(), -1, -1)
	if status := statusOf(err); status == http.StatusConflict || status == unprocessable {
		v.Refusal = err.Error()
		return v, nil
	}
	if err != nil {
		return v, c.outage(err)
	}
	known, err := c.api.LookupSchema(ctx, subject, v.schema())
	v.ID, v.Version = id, known.Version
	return v, c.outage(err)
}
