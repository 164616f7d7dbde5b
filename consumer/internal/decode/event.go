// Package decode turns a record into its schema and its rows. Nothing after it knows the format.
package decode

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/driftgate/driftgate/events"
	"github.com/driftgate/driftgate/schema"
)

// What one record may hold. Beyond any of these it is a bad record.
const (
	MaxMessageBytes = 64 << 20
	maxColumns      = 10_000
	maxCells        = 32 << 20 // rows × columns: "{}" is a short way to write 10,000 NULLs
	maxNameBytes    = 1 << 10
	maxSchemaBytes  = 4 << 20
	maxStateBytes   = 1 << 20 // it is written again with every commit
	maxTypeBytes    = 64 << 10
)

// Record is one Kafka message.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Time       time.Time
	Key, Value []byte
	// Unreadable, if set, says why the message could not even be fetched.
	Unreadable string
}

// Event is a record with all but its rows decoded.
type Event struct {
	Record
	// Fault says why this is a bad record. Then only Source and Labels may be set besides.
	Fault string
	// Version is set if it is one that we do not know. Then, too, only Source and Labels may be.
	Version string

	Source schema.Name
	Labels map[string]string
	Schema *Schema
	Run    events.Run
	State  json.RawMessage

	Rows, Deletes int
	rows, deletes []byte // JSON arrays
}

// Schema is shared by the events that have it, and never changed.
type Schema struct {
	Columns     []schema.Column
	Key         []string
	Fingerprint string

	system   schema.System
	declared []events.Column
	cells    int // for one row
}

// Cells is how many values the event's rows take in a batch.
func (e *Event) Cells() int {
	if e.Schema == nil {
		return 0
	}
	return (e.Rows + e.Deletes) * e.Schema.cells
}

// Header returns a copy that does not keep the message in memory, and has no rows to read.
func (e *Event) Header() *Event {
	header := *e
	header.Key, header.Value, header.rows, header.deletes = nil, nil, nil, nil
	header.State = bytes.Clone(e.State)
	return &header
}
