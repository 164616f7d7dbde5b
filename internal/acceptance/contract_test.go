package acceptance

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"
	"go.yaml.in/yaml/v3"

	"github.com/driftgate/driftgate/consumer"
	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/internal/testservers"
)

// contract loads the documents in events/. It closes the report's objects, so that a field which the schema lacks is an error.
type contract struct{}

func (contract) Load(address string) (document any, err error) {
	data, err := os.ReadFile(filepath.Join(checkout, "events", filepath.Base(address)))
	if err != nil {
		return nil, err
	}
	if strings.Contains(address, "drift-report") {
		data = []byte(strings.ReplaceAll(string(data), `"properties":`, `"additionalProperties": false, "properties":`))
	}
	err = yaml.Unmarshal(data, &document)
	return document, err
}

func conforms(t *testing.T, location, value string) error {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(contract{})
	compiler.AssertFormat()
	compiled, err := compiler.Compile("file:///" + location)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err != nil {
		return err
	}
	return compiled.Validate(parsed)
}

func TestTheExtractSchemaAgreesWithTheDecoder(t *testing.T) {
	check := func(event string, good bool) {
		t.Helper()
		_, refusal := consumer.CheckEvent([]byte(event), "")
		if violation := conforms(t, "extract-result.schema.json", event); (refusal == nil) != good || (violation == nil) != good {
			t.Errorf("%s\nthe binary says %v\nthe schema says %v", event, refusal, violation)
		}
	}
	for good, changes := range map[bool][]string{
		true: {
			`"version": 1`, `"version": null`, `"other": 1`, `"labels": {"a": "b", "n": 1}`, `"key": ["id"]`, `"key": null`, `"state": [1]`, `"run": null`,
			`"schema": [{"name": "id", "type": "int", "nullable": false, "default": 0, "aliases": ["n"]}]`,
			`"artifact": {}`, `"artifact": {"rows": null, "deletes": [{"id": 1}]}`, `"run": {"full_refresh": true}`, `"run": {"id": 7, "part": 1}`, `"run": {"part": 0}`,
		},
		false: {
			`"version": 2`, `"source": {}`, `"source": {"table": ""}`, `"source": "t"`, `"labels": []`, `"key": "id"`, `"schema": []`, `"schema": null`,
			`"schema": [["id"]]`, `"schema": [{"name": "id"}]`, `"schema": [{"name": "id", "dtype": "int", "nullable": "no"}]`,
			`"artifact": null`, `"artifact": {"path": "x"}`, `"artifact": {"rows": {}}`, `"artifact": {"rows": [1]}`,
			`"run": {"part": 1}`, `"run": {"last": false}`, `"run": {"id": "", "part": 1}`, `"run": {"id": "r", "part": -1}`, `"run": {"id": "r", "last": "yes"}`,
		},
	} {
		for _, change := range changes {
			event := object{"source": object{"table": "t"}, "schema": [][]string{{"id", "int"}}, "artifact": object{"rows": [][]int{{1}}}}
			if err := json.Unmarshal([]byte("{"+change+"}"), &event); err != nil {
				t.Fatal(err)
			}
			data, _ := json.Marshal(event)
			check(string(data), good)
		}
	}
	examples, _ := os.ReadFile(checkout + "/examples/orders.jsonl")
	for line := range strings.Lines(string(examples)) {
		check(line, true)
	}
	api, _ := contract{}.Load("asyncapi.yaml")
	example, _ := json.Marshal(api.(object)["components"].(object)["messages"].(object)["extractResult"].(object)["examples"].([]any)[0].(object)["payload"])
	check(string(example), true)
}

func TestTheManualsEventsConform(t *testing.T) {
	for page, location := range map[string]string{"events.md": "extract-result.schema.json", "reports.md": "drift-report.schema.json"} {
		text, _ := os.ReadFile(checkout + "/docs/" + page)
		if err := conforms(t, location, string(regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(text)[1])); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	}
}

func TestEveryKindOfReportIsAsTheAsyncAPIDocumentSays(t *testing.T) {
	t.Parallel()
	for format, message := range map[string]string{"json": "driftReport", "json_schema": "framedDriftReport"} {
		t.Run(format, func(t *testing.T) {
			w := newWorld(t, sqliteURL)
			w.useRegistry()
			w.registrySettings()["auto_register_schemas"] = true
			w.setCompatibility("NONE")
			w.config["reports"].(object)["format"], w.policy["on_breaking"] = format, "recreate"
			w.send(extract("t", "id int", "[1]").with("labels", object{"a": "b"}), extract("t", "id int; n int", "[2, 2]"), extract("t", "id int; n text", `[3, "x"]`))
			w.drain(1)
			w.send(extract("t", "id int; n text", `[3, "x"]`).refresh(), extract("u", "id nonsense", "[1]"))
			w.drain(1)
			w.cli(0, "approve", "u", "--as", "skip")
			w.drain(0)
			w.cli(0, "reset", "t", "--to", "now")

			seen, location := map[string]bool{}, "asyncapi.yaml#/components/messages/"+message
			for _, record := range w.records(w.topic + ".reports") {
				value := record["value"]
				if format == "json_schema" {
					registered, err := w.registry().SchemaByVersion(t.Context(), w.topic+".reports-value", -1)
					w.must(err)
					w.same("the frame", []byte(value[:5]), binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)))
					w.same("the schema", registered.Schema.Schema, events.DriftReportSchema)
					value = value[5:]
				}
				headers, _ := json.Marshal(record)
				w.must(conforms(t, location+"/payload", value))
				w.must(conforms(t, location+"/headers", string(headers)))
				w.mentions(value, fmt.Sprintf(`"table":%q`, record["key"]), record["ce_id"])
				seen[strings.TrimPrefix(record["ce_type"], "driftgate.drift.")] = true
				w.same("the schema minds another field", conforms(t, location+"/payload", `{"stray": 1,`+value[1:]) != nil, true)
			}
			w.same("outcomes", slices.Sorted(maps.Keys(seen)), []string{"applied", "created", "held", "noted", "recreated", "released"})
			w.mentions(outcomesOf(w.reports()), "created applied held")
		})
	}
}

// Under BACKWARD, a registry takes a new property of an open JSON Schema for a break.
func TestReportsGoOnUnderTheSchemaThatTheFirstReleaseRegistered(t *testing.T) {
	w := newWorld(t, sqliteURL)
	w.config["reports"].(object)["format"] = "json_schema"
	w.useRegistry()
	target, err := url.Parse(w.registrySettings()["url"].(string))
	w.must(err)
	first, err := os.ReadFile("../../consumer/internal/outbox/first-report.schema.json")
	w.must(err)
	subject := w.topic + ".reports-value"
	_, err = w.registry().RegisterSchema(t.Context(), subject, sr.Schema{Type: sr.TypeJSON, Schema: string(first)}, -1, -1)
	w.must(err)
	strict := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/compatibility/subjects/"+subject) {
			fmt.Fprint(out, `{"is_compatible": false, "messages": ["PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL"]}`)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(out, r)
	}))
	defer strict.Close()
	w.config["schema_registry"] = object{"url": strict.URL}
	w.send(extract("t", "id int", "[1]"))
	w.drain(0)
	w.same("reports, and versions of their schema", []any{outcomesOf(w.reports()), w.versions(subject)}, []any{"created", 1})
}

func TestFramedReportsWaitForTheRegistry(t *testing.T) {
	t.Parallel()
	for name, address := range map[string]func(*testing.T) string{
		"embedded": func(t *testing.T) string { return testservers.Sandbox(t).Registry },
		"apicurio": func(t *testing.T) string { return testservers.Apicurio(t) + "/apis/ccompat/v6" },
	} {
		t.Run(name, func(t *testing.T) {
			registry, _ := url.Parse(address(t))
			w := newWorld(t, sqliteURL)
			w.config["reports"].(object)["format"] = "json_schema"
			_, stderr := w.cli(1, "run", "--drain")
			w.mentions(stderr, "needs schema_registry.url")
			var open atomic.Bool
			proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.URL.Path, "reports-value") && !open.Load() {
					out.WriteHeader(http.StatusForbidden)
					return
				}
				httputil.NewSingleHostReverseProxy(registry).ServeHTTP(out, r)
			}))
			defer proxy.Close()
			w.config["schema_registry"] = object{"url": proxy.URL}
			w.send(extract("t", "id int", "[1]"))
			_, stderr = w.cli(1, "run", "--drain")
			w.mentions(stderr, "stay in the ledger")
			w.expect("SELECT id FROM t", "1")
			open.Store(true)
			w.drain(0)
			w.send(extract("t", "id int; n int", "[2, 2]"))
			w.drain(0)
			w.same("reports, and versions of their schema", []any{outcomesOf(w.reports()), w.versions(w.topic + ".reports-value")}, []any{"created applied", 1})
		})
	}
}
