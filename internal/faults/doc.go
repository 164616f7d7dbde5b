// Package faults has only tests: three instances of the real binary load a drifting stream while things break. See docs/guarantees.md.
package faults
