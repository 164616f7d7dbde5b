package config

import (
	"strings"
	"testing"
)

func TestWhatCannotBeSeenInAFileIsNamed(t *testing.T) {
	for text, cause := range map[string]string{"kafka:\n\tgroup: g": "not tabs", "kafka:\n  group:\u00a0g": "no-break space"} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
