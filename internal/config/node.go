package config

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/textfile"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// node is a value in the file, with its file name and key path for error messages.
type node struct {
	*yaml.Node
	file, path string
}

// reader parses the value of one key, and stores it.
type reader func(node) error

// keys has a reader for each key that a mapping may have.
type keys map[string]reader

func (n node) errorf(format string, args ...any) error {
	where := fmt.Sprintf("%s:%d", n.file, n.Line)
	if n.path != "" {
		where += ": " + n.path
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

func (n node) child(value *yaml.Node, step string) node {
	for value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return node{value, n.file, strings.TrimPrefix(n.path+step, ".")}
}

func (n node) null() bool { return n.Tag == "!!null" }

// pairs visits a mapping's entries. Those that are merged in with << come first, so that its own override them.
func (n node) pairs(visit func(key, value node) error) error {
	if n.null() {
		return nil
	}
	if strings.Contains(n.Value, ":\u00a0") {
		return n.errorf("a colon is followed by a no-break space, as text from a web page has: type a plain one")
	}
	if n.Kind != yaml.MappingNode {
		return n.errorf("expected keys and values")
	}
	seen := map[string]bool{}
	for _, merging := range []bool{true, false} {
		for pair := range slices.Chunk(n.Content, 2) {
			key := n.child(pair[0], "")
			var err error
			switch {
			case merging != (key.Tag == "!!merge"):
			case merging && len(n.path) > maxPath:
				err = key.errorf("this merges itself in")
			case merging:
				err = n.child(pair[1], ".<<").pairs(visit)
			case seen[key.Value]:
				err = key.errorf("the key %q is there twice", key.Value)
			default:
				seen[key.Value] = true
				err = visit(key, n.child(pair[1], "."+key.Value))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// maxPath is longer than any key path, except that of a mapping which merges itself in.
const maxPath = 300

// read parses a mapping. A dotted key, such as a.b, stands for nested keys.
func (k keys) read(n node) error {
	return n.pairs(func(key, value node) error {
		name, rest, dotted := strings.Cut(key.Value, ".")
		read, ok := k[name]
		if !ok && n.Style&yaml.FlowStyle != 0 && value.null() && value.Value == "" {
			// The error leaves out the key, which may be the rest of a password with a comma in it.
			return key.errorf("something between the braces has no value: " +
				"put quotes around a value that has a comma in it")
		} else if !ok {
			return key.errorf("%w", unknownKey{name, slices.Sorted(maps.Keys(k))})
		}
		if dotted {
			inner := &yaml.Node{Kind: yaml.ScalarNode, Value: rest, Line: key.Line}
			value = n.child(&yaml.Node{
				Kind: yaml.MappingNode, Content: []*yaml.Node{inner, value.Node}, Line: key.Line,
			}, "."+name)
		}
		return read(value)
	})
}

type unknownKey struct {
	name  string
	known []string
}

func (u unknownKey) Error() string {
	if closest, ok := closeWord(u.name, u.known); ok {
		return fmt.Sprintf("unknown key %q: did you mean %q?", u.name, closest)
	}
	return fmt.Sprintf("unknown key %q: the keys here are %s", u.name, strings.Join(u.known, ", "))
}

// closeWord returns the candidate that a word is most likely a slip for. A key that is merely the nearest may do
// something quite else, so it reports false unless one is off by a few letters, or by a whole part of its name.
func closeWord(word string, candidates []string) (string, bool) {
	word = strings.ReplaceAll(strings.ToLower(word), "-", "_")
	distance := func(candidate string) int {
		hasPart := func(whole, part string) bool { return len(part) > 3 && strings.Contains("_"+whole+"_", "_"+part+"_") }
		if hasPart(candidate, word) || hasPart(word, candidate) {
			return 1
		}
		return levenshtein.ComputeDistance(word, candidate)
	}
	closest := slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
	allowed := 2
	if len(word) < 5 && !sameLetters(word, closest) {
		allowed = 1
	}
	return closest, distance(closest) <= allowed
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}

// each returns a reader for a list. It takes a single value as a list of one.
func each(read reader) reader {
	return func(n node) error {
		if n.null() {
			return nil
		}
		if n.Kind != yaml.SequenceNode {
			return read(n)
		}
		for i, item := range n.Content {
			if err := read(n.child(item, fmt.Sprintf("[%d]", i))); err != nil {
				return err
			}
		}
		return nil
	}
}

var reference = regexp.MustCompile(`\$?\$\{([^}]*)\}`)

// text returns a scalar's value, with its ${…} references expanded.
func (n node) text() (text string, err error) {
	if n.Kind != yaml.ScalarNode {
		return "", n.errorf("expected a single value; put quotes around one that starts with { or [")
	}
	if n.null() {
		return "", nil
	}
	text, err = Fill(n.Value)
	if err != nil {
		err = n.errorf("%w", err)
	}
	return text, err
}

// Fill expands ${VAR} and ${file:PATH}. $${ stands for a literal ${.
func Fill(text string) (_ string, err error) {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasPrefix(found, "$$") {
			return found[1:]
		}
		name := found[2 : len(found)-1]
		if path, ok := strings.CutPrefix(name, "file:"); ok {
			data, reading := textfile.Read(path)
			if reading != nil {
				err = reading
			}
			return strings.TrimRight(string(data), "\r\n")
		}
		value, ok := os.LookupEnv(name)
		if !ok {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	}), err
}
