package registry_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/internal/testservers"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schema"
)

// apicurio is a real registry, a producer's client for it, and a topic of the test's own.
type apicurio struct {
	*testing.T
	url, topic string
	producer   *sr.Client
}

// newApicurio starts a test. None runs in parallel: Apicurio's database in memory fails writes that meet.
func newApicurio(t *testing.T) *apicurio {
	a := &apicurio{T: t, url: testservers.Apicurio(t), topic: testservers.Name()}
	var err error
	a.producer, err = sr.NewClient(sr.URLs(a.url+"/apis/ccompat/v6"), sr.HTTPClient(http.DefaultClient)) // its first write can be slow
	a.must(err)
	return a
}

func (a *apicurio) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *apicurio) same(what string, got, want any) {
	a.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		a.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (a *apicurio) open(options registry.Options) *registry.Client {
	options.URL = a.url + "/apis/ccompat/v6"
	c, err := registry.Open(a.Context(), options)
	a.must(err)
	return c
}

// add returns the new version's two ids.
func (a *apicurio) add(subject string, s sr.Schema) (ids struct{ GlobalID, ContentID uint64 }) {
	_, err := a.producer.RegisterSchema(a.Context(), subject, s, -1, -1)
	a.must(err)
	request, err := http.NewRequestWithContext(a.Context(), http.MethodGet, a.url+"/apis/registry/v2/groups/default/artifacts/"+subject+"/meta", nil)
	a.must(err)
	response, err := http.DefaultClient.Do(request)
	a.must(err)
	a.must(errors.Join(json.NewDecoder(response.Body).Decode(&ids), response.Body.Close()))
	return ids
}

func (a *apicurio) lookup(data []byte, headers map[string][]byte) registry.Lookup {
	frame, _, err := registry.Unframe(registry.Value, data, func(name string) []byte { return headers[name] })
	a.must(err)
	return registry.Lookup{ID: frame.ID, Topic: a.topic}
}

func four(id uint64) []byte  { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }
func eight(id uint64) []byte { return binary.BigEndian.AppendUint64([]byte{0}, id) }

func TestApicurioServesEachKindOfID(t *testing.T) {
	a := newApicurio(t)
	part := sr.Schema{Schema: `{"type":"record","name":"Part","namespace":"` + a.topic + `","fields":[]}`}
	a.add(a.topic+".part", part)
	a.add(a.topic+".copy", part) // from here on, global ids run ahead of content ids
	a.add(a.topic+"-value", part)
	row := sr.Schema{
		Schema:     `{"type":"record","name":"Row","fields":[{"name":"p","type":"` + a.topic + `.Part"}]}`,
		References: []sr.SchemaReference{{Name: a.topic + ".Part", Subject: a.topic + ".part", Version: 1}},
	}
	ids := a.add(a.topic+"-value", row)
	a.add(a.topic+"-value", sr.Schema{Schema: `{"type":"record","name":"Later","fields":[]}`})
	a.same("the ids differ", ids.GlobalID != ids.ContentID, true)
	want := fmt.Sprint(registry.Avro, row.Schema, []registry.Reference{{Name: a.topic + ".Part", Text: part.Schema}}, a.topic+"-value", 2)
	for what, c := range map[string]struct {
		prefixID string
		lookup   registry.Lookup
	}{
		"four bytes":           {"", a.lookup(four(ids.ContentID), nil)},
		"eight bytes":          {"", a.lookup(eight(ids.GlobalID), nil)},
		"four bytes, global":   {registry.GlobalIDs, a.lookup(four(ids.GlobalID), nil)},
		"eight bytes, content": {registry.ContentIDs, a.lookup(eight(ids.ContentID), nil)},
		"a global header":      {"", a.lookup(nil, map[string][]byte{"apicurio.value.globalId": eight(ids.GlobalID)[1:]})},
		"a content header":     {"", a.lookup(nil, map[string][]byte{"apicurio.value.contentId": eight(ids.ContentID)[1:]})},
	} {
		client := a.open(registry.Options{PrefixID: c.prefixID, RequireRegistered: true})
		s, err := client.Schema(t.Context(), c.lookup)
		a.must(err)
		a.same(what, fmt.Sprint(s.Type, s.Text, s.References, s.Subject, s.Version), want)
		for topic, admitted := range map[string]bool{a.topic: true, "another": false} {
			c.lookup.Topic = topic
			refusal, err := client.Admit(t.Context(), c.lookup, "Row")
			a.same(what+" in "+topic, fmt.Sprint(refusal == "", err), fmt.Sprint(admitted, nil))
		}
	}
}

func TestApicurioServesAnOldVersionOfAnyArtifact(t *testing.T) {
	a := newApicurio(t)
	for language, form := range map[registry.Type]string{
		registry.Avro:       `{"type": "record", "name": "%s", "fields": []}`,
		registry.Protobuf:   `syntax = "proto3"; message %s {}`,
		registry.JSONSchema: `{"$schema": "http://json-schema.org/draft-07/schema#", "title": "%s"}`,
	} {
		var ids []uint64
		for _, name := range []string{"Old", "New"} {
			ids = append(ids, a.add(fmt.Sprint(a.topic, language), sr.Schema{Type: language, Schema: fmt.Sprintf(form, name)}).GlobalID)
		}
		for _, id := range ids {
			s, err := a.open(registry.Options{}).Schema(t.Context(), a.lookup(eight(id), nil))
			a.must(err)
			a.same(s.Text, s.Type, language)
		}
	}
}

func TestApicurioKnowsNoOtherID(t *testing.T) {
	a := newApicurio(t)
	for _, data := range [][]byte{four(1 << 30), eight(1 << 30), append([]byte{1}, make([]byte, 16)...)} {
		_, err := a.open(registry.Options{}).Schema(t.Context(), a.lookup(data, nil))
		if _, ok := errors.AsType[*registry.UnknownError](err); !ok {
			t.Errorf("%x: %v", data, err)
		}
	}
	_, err := registry.Open(t.Context(), registry.Options{URL: a.url})
	a.same("the advice for a url without its path", strings.Contains(fmt.Sprint(err), "/apis/ccompat/"), true)
}

func TestApicuriosVerdicts(t *testing.T) {
	a := newApicurio(t)
	c, ctx := a.open(registry.Options{}), t.Context()
	check := func(dtype string) registry.Verdict {
		v, err := c.Check(ctx, a.topic, a.topic, []schema.Column{schema.System("api").Column("id", dtype, false)})
		a.must(err)
		return v
	}
	register := func(v registry.Verdict) registry.Verdict {
		v, err := c.Register(ctx, a.topic, v)
		a.must(err)
		return v
	}
	a.same("the first version", register(check("int")).Version, 1)
	a.must(a.producer.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatBackward}, a.topic)[0].Err)
	a.same("the same again", check("int").Version, 1)
	a.same("a wider one", fmt.Sprint(check("bigint").Refusal, check("bigint").Version), "0")
	a.same("another type", check("text").Refusal, "incompatible")
	a.same("registering that", strings.Contains(register(check("text")).Refusal, "Incompatible"), true)
	a.same("registering nonsense", register(registry.Verdict{Text: "{"}).Refusal != "", true)
	second := register(check("bigint"))
	latest, err := c.Latest(ctx, a.topic)
	a.must(err)
	a.same("the latest", fmt.Sprint(latest.ID, latest.Version, latest.Text), fmt.Sprint(second.ID, 2, second.Text))
	byID, err := c.Schema(ctx, a.lookup(four(uint64(second.ID)), nil))
	a.must(err)
	a.same("what its id names", byID.Text, second.Text)
}
