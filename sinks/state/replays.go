package state

import (
	"fmt"
	"time"
)

// Replay is the dead letters that one commit loaded. It is written together with their rows.
type Replay struct {
	Letters []string  `json:"letters"`
	By      string    `json:"by"`
	At      time.Time `json:"at"`
}

// ReplaysOf is the prefix of a pipeline's replays.
func ReplaysOf(pipeline string) string { return key("replay", pipeline) }

// ReplayKey numbers them without a gap, so that of two commits which know the same ones, the second is fenced.
func ReplayKey(pipeline string, n int) string {
	return ReplaysOf(pipeline) + key(fmt.Sprintf("%012d", n))
}
