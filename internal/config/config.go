// Package config reads the configuration file, and connects to what it names.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/internal/textfile"

	"go.yaml.in/yaml/v3"

	"github.com/driftgate/driftgate/internal/dbt"
	"github.com/driftgate/driftgate/internal/kafkaauth"
	"github.com/driftgate/driftgate/internal/targets"
	"github.com/driftgate/driftgate/schema"
)

// Config is a validated configuration.
type Config struct {
	kafka                kafkaSettings
	cluster              *kafkaauth.Kafka
	group                string
	reports, deadLetters string
	reportsFormat        string
	registry             registrySettings
	subject              template
	register             bool
	targetTimeout        time.Duration
	pipelines            []*pipeline
	narrowed             bool // Narrow has left out other pipelines.
	lineage              *dbt.Lineage

	HTTP     HTTP
	settings []setting // every value in the file, to find what a reload changes
}

func defaults() *Config {
	return &Config{
		kafka: kafkaSettings{Settings: kafkaauth.Settings{Brokers: []string{"127.0.0.1:9092"}}}, group: "driftgate",
		reports: "driftgate.reports", deadLetters: "driftgate.dead-letters", subject: "{topic}-{schema}.{table}",
		lineage: &dbt.Lineage{},
	}
}

// Load reads a file. An error names the line at fault.
func Load(path string) (*Config, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads the text of a file.
func Parse(file string, data []byte) (*Config, error) {
	if err := textfile.CheckUTF8(file, data); err != nil {
		return nil, err
	}
	var document, more yaml.Node
	in := yaml.NewDecoder(bytes.NewReader(data))
	if err := in.Decode(&document); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", file)
	} else if err != nil && strings.Contains(err.Error(), "cannot start any token") {
		return nil, fmt.Errorf("%s: %w: indent with spaces, not tabs, "+
			"and put quotes around a value that starts with `, @ or %%", file, err)
	} else if err != nil && strings.Contains(err.Error(), "unknown anchor") { // The anchor's name may be a password.
		return nil, fmt.Errorf("%s: an alias names no anchor: put quotes around a value that starts with *", file)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if err := in.Decode(&more); !errors.Is(err, io.EOF) && (err != nil || more.Content[0].Tag != "!!null") {
		return nil, fmt.Errorf("%s has more than one document: put every pipeline under the one key pipelines", file)
	}
	c := defaults()
	if err := c.read(node{Node: document.Content[0], file: file}); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) read(root node) error {
	connections := map[string]targets.Target{}
	var pipelines []node
	err := keys{
		"kafka":           c.readKafka,
		"schema_registry": c.readRegistry,
		"reports": keys{
			"topic": scalar(&c.reports, parseTopic), "format": choice(&c.reportsFormat, "json", "json_schema"),
		}.read,
		"dead_letters":   keys{"topic": scalar(&c.deadLetters, parseTopic)}.read,
		"readers":        keys{"dbt_manifests": list(&c.lineage.Paths, nonEmptyText)}.read,
		"http":           c.HTTP.keys().read,
		"target_timeout": duration(&c.targetTimeout, time.Second),
		"connections": func(n node) error {
			return n.pairs(func(key, value node) error {
				var target targets.Target
				err := scalar(&target, targets.Parse)(value)
				connections[key.Value] = target
				return err
			})
		},
		// Pipelines are read last, since they refer to connections.
		"pipelines": each(func(n node) error { pipelines = append(pipelines, n); return nil }),
	}.read(root)
	if err == nil {
		err = c.registry.complete()
	}
	if err == nil {
		c.cluster, err = c.kafka.complete()
	}
	if err != nil {
		return err
	}
	for _, n := range pipelines {
		p := newPipeline()
		if err := p.read(n, connections); err != nil {
			return err
		}
		if slices.ContainsFunc(c.pipelines, func(other *pipeline) bool { return other.Name == p.Name }) {
			return n.errorf("two pipelines are named %s", p.Name)
		}
		if slices.Contains(p.Topics, c.reports) || slices.Contains(p.Topics, c.deadLetters) {
			return n.errorf("a pipeline cannot read the topic that its own reports or dead letters go to")
		}
		c.pipelines = append(c.pipelines, p)
	}
	c.settings = c.settingsOf(root)
	return nil
}

func (c *Config) subjectOf(topic string, source schema.Name) string {
	subject := c.subject
	if source.Schema == "" {
		subject = template(strings.ReplaceAll(string(subject), "{schema}.", ""))
	}
	filled, _ := subject.fill(origin{topic: topic, source: source}) // It cannot fail: such an event has a table.
	return filled
}

// Narrow leaves only the pipeline of that name.
func (c *Config) Narrow(name string) error {
	var names []string
	for _, p := range c.pipelines {
		if p.Name == name {
			c.pipelines, c.narrowed = []*pipeline{p}, len(c.pipelines) > 1
			return nil
		}
		names = append(names, p.Name)
	}
	return fmt.Errorf("there is no pipeline %s: the configuration has %s", name, cmp.Or(strings.Join(names, ", "), "none"))
}

// CheckReaders fails unless every file that readers names can be read. named says whether it names any.
func (c *Config) CheckReaders() (named bool, err error) {
	return len(c.lineage.Paths) > 0, c.lineage.Check()
}

// SystemOf returns the source.type of the first pipeline that reads a topic.
func (c *Config) SystemOf(topic string) schema.System {
	for _, p := range c.pipelines {
		if slices.Contains(p.Topics, topic) || (p.Pattern != nil && p.Pattern.MatchString(topic)) {
			return p.System
		}
	}
	return ""
}
