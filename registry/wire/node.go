// Package wire is what the formats of one row a message have in common. A format
// describes its schema as Nodes and cuts a message into the slots of a Message;
// what the values mean, and how they land in columns, is written here once.
package wire

import (
	"encoding/json"
	"slices"

	"github.com/driftgate/driftgate/schema"
)

// Schema is a writer's schema, compiled once. It never changes, and is safe for concurrent use.
type Schema struct {
	Root *Node
	// Nullable says that a whole message may be null.
	Nullable bool
	// Read fills m, which has been Reset, from slot Top down. It may keep parts of body there.
	// It checks every length against the bytes left, and its errors quote no value.
	Read func(body []byte, m *Message) error
}

// Parse reads one message into m.
func (s *Schema) Parse(body []byte, m *Message) error {
	m.Reset(len(body))
	return s.Read(body, m)
}

// Form is how a Node's values are built.
type Form uint8

// The forms.
const (
	Scalar Form = iota
	Struct
	List  // one Field, the element
	Map   // two Fields, the key and the value
	Union // a Field for each branch but null, named by its type
)

// Node is a type in a writer's schema. Nodes may be shared, and may refer to themselves.
type Node struct {
	Form Form
	// Type is a Scalar's, unless Logical says more.
	Type   schema.Type
	Fields []Field
	// Name is the full name of a record or a message.
	Name string
	// Logical is a Kafka Connect schema's name, an Avro logical type or a well-known message. One that is not known means nothing.
	Logical    string
	Parameters map[string]string // as Kafka Connect has them
	// Put, if set, makes a Struct stand for one value of Type. It adds that value to a vector.
	Put func(m *Message, at Slot, to *schema.Vector) error
	// Symbols names the numbers of an enum, whose Type is Text. A number without a name lands as its digits.
	Symbols map[int64]string
	// Open says that a Struct read from JSON may have other members too, so that as a whole it lands as JSON.
	Open bool
	// Connect says that Kafka Connect wrote the schema.
	Connect bool
}

// Field is a part of a Node.
type Field struct {
	Name     string
	Node     *Node
	Nullable bool
	// Default is what a message that leaves the field out means, as schema.Column has it. With none, that is NULL.
	Default json.RawMessage
	Aliases []string
	Number  int // a Protobuf field's; 0 in other formats
}

// Of returns a Scalar.
func Of(t schema.Type) *Node { return &Node{Type: t} }

// Index finds a Struct's field, or gives -1.
func (n *Node) Index(name string) int {
	if n.Form != Struct {
		return -1
	}
	return slices.IndexFunc(n.Fields, func(f Field) bool { return f.Name == name })
}

// Record reports whether n is a Struct that stands for no single value, so that its fields can be columns.
func (n *Node) Record() bool {
	_, single := logical(n)
	return n.Form == Struct && !single
}
