package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/schema"
)

// template is a name with {placeholders}.
type template string

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// origin is what a template is filled from.
type origin struct {
	topic    string
	database string
	source   schema.Name
	labels   func(name string) string
	pattern  *regexp.Regexp // may be nil
}

func (t template) placeholders() (names []string) {
	for _, found := range placeholder.FindAllString(string(t), -1) {
		names = append(names, found[1:len(found)-1])
	}
	return names
}

// group returns the index of the pattern's capture group that a placeholder names, or -1.
func group(pattern *regexp.Regexp, name string) int {
	if pattern == nil {
		return -1
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= pattern.NumSubexp() {
		return n
	}
	return pattern.SubexpIndex(name)
}

func (t template) check(pattern *regexp.Regexp, withLabels bool) error {
	for _, name := range t.placeholders() {
		forTable := withLabels && (name == "database" || strings.HasPrefix(name, "labels."))
		if !slices.Contains([]string{"table", "schema", "topic"}, name) && !forTable && group(pattern, name) < 0 {
			return fmt.Errorf("nothing fills {%s}: use {table}, {schema} or {topic}; "+
				"in a table's name also {database}, {labels.NAME} or a group of topic_pattern", name)
		}
	}
	return nil
}

// fill replaces the placeholders. It fails if the event lacks a value that the name requires.
func (t template) fill(from origin) (text string, err error) {
	if !strings.Contains(string(t), "{") {
		return string(t), nil
	}
	return placeholder.ReplaceAllStringFunc(string(t), func(found string) (value string) {
		name := found[1 : len(found)-1]
		label, isLabel := strings.CutPrefix(name, "labels.")
		switch i := group(from.pattern, name); {
		case i >= 0:
			if groups := from.pattern.FindStringSubmatch(from.topic); groups != nil {
				return groups[i]
			}
		case name == "topic":
			value = from.topic
		case name == "schema" && from.source.Table != "":
			return from.source.Schema
		case name == "database":
			value = from.database
		case name == "table":
			value = from.source.Table
		case isLabel:
			value = from.labels(label)
		}
		if value == "" {
			err = fmt.Errorf("the table's name needs %s, which the event does not give", found)
		}
		return value
	}), err
}
