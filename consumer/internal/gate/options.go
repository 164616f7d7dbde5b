package gate

import (
	"time"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/evolution"
	"github.com/driftgate/driftgate/schema"
)

// The strategies. With none set, an event is merged if it has a key, and else appended.
const (
	Append      = "incremental_append"
	Merge       = "incremental_merge"
	FullRefresh = "full_refresh"
	Replace     = "replace"
)

// The values of ddl_mode. With any other, DDL runs when it is needed.
const (
	SafeWindow     = "safe_window"
	ManualApproval = "manual_approval"
)

// The values of on_truncate. With any other, a truncate holds the table.
const (
	TruncateApply  = "apply"
	TruncateIgnore = "ignore"
)

// Options say how one table loads.
type Options struct {
	Mode      string
	UniqueKey []string
	ReplaceBy []string
	Shaping   decode.Shaping
	Layout    schema.Layout

	Policy     evolution.Policy
	Recreate   bool // on_breaking: recreate
	DDLMode    string
	Window     Window
	LockBudget time.Duration

	HoldOnBadRecord bool
	OnTruncate      string
	MaxInferred     int // columns that plain JSON may bring
	MaxSources      int // of a shared table; 0 is no limit
	Shared          bool
	RunTimeout      time.Duration

	MaxRows  int
	MaxBytes int
	MaxWait  time.Duration
}

// Window is when DDL may run under SafeWindow.
type Window interface {
	Contains(time.Time) bool
	String() string
}

// merges reports whether rows are matched by a key, given one.
func (o *Options) merges() bool { return o.Mode == "" || o.Mode == Merge }
