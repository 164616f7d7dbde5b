package kafka

import (
	"github.com/driftgate/driftgate/sinks"
)

// Topics names the state topic of a URL, whose name starts the transactional ids, and the topics of a scope.
func Topics(address string, scope sinks.Scope) (state string, topics, prefixes []string, err error) {
	s, err := parseURL(address, true)
	for _, area := range (sinks.Scope{Tables: scope.Tables}).Areas(s.dialect) {
		for _, table := range area.Tables {
			topics = append(topics, table.Table)
		}
	}
	for _, open := range scope.Open {
		if prefix := open.String(); !notInTopic.MatchString(prefix) {
			prefixes = append(prefixes, prefix)
		}
	}
	if scope.AnySchema {
		prefixes = []string{""}
	}
	return s.stateTopic, topics, prefixes, err
}
