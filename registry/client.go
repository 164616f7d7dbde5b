// Package registry asks a Confluent-compatible Schema Registry for its verdict on schemas.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/registry/avro"
	"github.com/driftgate/driftgate/schema"
)

// Client is safe for concurrent use. Every error that it returns is an outage; a refusal is a Verdict.
type Client struct {
	api     *sr.Client
	address string // without credentials
}

// Open checks that the registry answers. The URL may carry a user and password.
func Open(ctx context.Context, rawURL string) (*Client, error) {
	if !strings.Contains(rawURL, "://") {
		rawURL = "http://" + rawURL
	}
	address, err := url.Parse(rawURL)
	if err != nil || address.Host == "" {
		return nil, errors.New("the schema registry's url is not valid: write http://host:8081, with special characters in a password percent-encoded")
	}
	var options []sr.ClientOpt
	if user := address.User; user != nil {
		password, _ := user.Password()
		options = append(options, sr.BasicAuth(user.Username(), password))
	}
	address.User, address.RawQuery = nil, ""
	c := &Client{address: strings.TrimSuffix(address.String(), "/")}
	if c.api, err = sr.NewClient(append(options, sr.URLs(c.address))...); err == nil {
		_, err = c.api.Subjects(ctx)
	}
	return c, c.outage(err)
}

func (c *Client) outage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("schema registry %s: %w", c.address, err)
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		return response.StatusCode
	}
	return 0
}

// Verdict is the registry's view of a schema.
type Verdict struct {
	Refusal string // why it is incompatible, or ""
	Version int    // under which the subject has it, or 0
	// Avro is the schema as it was put to the registry.
	Avro string
}

// Check writes columns as an Avro record and puts it to the subject's compatibility check. It registers nothing.
func (c *Client) Check(ctx context.Context, subject, recordName string, columns []schema.Column) (Verdict, error) {
	const allVersions = -2
	latest, err := c.api.SchemaByVersion(ctx, subject, -1)
	if statusOf(err) == http.StatusNotFound {
		return Verdict{Avro: avro.Record(recordName, columns)}, nil
	}
	if err != nil {
		return Verdict{}, c.outage(err)
	}
	// Avro refuses records of different names, and the name is none of the producer's doing.
	if name := avro.NameOf(latest.Schema.Schema); name != "" {
		recordName = name
	}
	verdict := Verdict{Avro: avro.Record(recordName, columns)}
	known, err := c.api.LookupSchema(ctx, subject, sr.Schema{Schema: verdict.Avro})
	if err == nil {
		verdict.Version = known.Version
		return verdict, nil
	}
	if status := statusOf(err); status != http.StatusNotFound && status != http.StatusUnprocessableEntity {
		return verdict, c.outage(err)
	}
	result, err := c.api.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, allVersions, sr.Schema{Schema: verdict.Avro})
	switch {
	case statusOf(err) == http.StatusUnprocessableEntity:
		verdict.Refusal = err.Error()
	case err != nil:
		return verdict, c.outage(err)
	case !result.Is:
		verdict.Refusal = refusal(result.Messages)
	}
	return verdict, nil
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

// Register adds a checked schema to its subject, and returns the verdict with its version or with a refusal.
func (c *Client) Register(ctx context.Context, subject string, checked Verdict) (Verdict, error) {
	registered, err := c.api.CreateSchema(ctx, subject, sr.Schema{Schema: checked.Avro})
	if status := statusOf(err); status == http.StatusConflict || status == http.StatusUnprocessableEntity {
		checked.Refusal = err.Error()
		return checked, nil
	}
	checked.Version = registered.Version
	return checked, c.outage(err)
}
