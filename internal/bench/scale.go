package main

import (
	"context"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// cost is a line of the table of costs: something counted, and the most that it may be.
type cost struct {
	what, unit string
	value      float64
	// limit is below 0 if there is none.
	limit float64
}

const noLimit = -1

// scale counts what partitions, tables and instances cost where the rows are few.
func (b *bench) scale(ctx context.Context) error {
	scenes := []struct {
		work    string
		measure func(context.Context) ([]cost, error)
	}{
		{"a trickle into PostgreSQL", b.trickleIntoPostgres},
		{"a trickle into ClickHouse", b.trickleIntoClickHouse},
		{"500 idle tables in 24 partitions", b.idleLanes},
		{"a blocked `ADD COLUMN`, one instance", b.blockedAlter(1)},
		{"a blocked `ADD COLUMN`, three instances", b.blockedAlter(3)},
		{"a tenth refused, from `ExtractResult`", b.refusedRows(extractResult)},
		{"a tenth refused, from Avro", b.refusedRows(avro)},
		{"the same keys in 8 partitions, two instances", b.sharedKeys},
	}
	fmt.Print("| Work | Measure | Result | Limit |\n|---|---|---|---|\n")
	for _, scene := range scenes {
		if !b.wants(scene.work) {
			continue
		}
		costs, err := scene.measure(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", scene.work, err)
		}
		for _, c := range costs {
			fmt.Printf("| %s | %s | **%s** | %s |\n", scene.work, c.what, c.spell(c.value), c.verdict())
			scene.work = ""
		}
	}
	return nil
}

func (c cost) spell(value float64) string {
	digits := 1
	if value >= 100 || value == math.Trunc(value) {
		digits = 0
	}
	return humanize.CommafWithDigits(value, digits) + c.unit
}

func (c cost) verdict() string {
	switch {
	case c.limit < 0:
		return ""
	case c.value > c.limit:
		return c.spell(c.limit) + ", **missed**"
	}
	return c.spell(c.limit)
}
