package verify

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/consumer/internal/decode"
	"github.com/driftgate/driftgate/consumer/internal/outbox"
	"github.com/driftgate/driftgate/consumer/internal/session"
	"github.com/driftgate/driftgate/consumer/internal/source/landmark"
	"github.com/driftgate/driftgate/sinks/state"
)

// wholeRecord is the row of a letter that is not one row of an ExtractResult.
const wholeRecord = -1

// letters has the flags of the dead letters of each partition that is to be read. The topic alone cannot tell which
// rows the target has refused.
type letters map[state.Partition]partitionLetters

type partitionLetters map[letterOrigin]flags

type letterOrigin struct {
	offset int64
	row    int
}

// of returns the flags that a row has because of a letter, or 0. A whole record that was replayed may have left letters
// of single rows.
func (all partitionLetters) of(offset int64, row int) flags {
	if found := all[letterOrigin{offset, row}]; found != 0 {
		return found
	}
	return all[letterOrigin{offset, wholeRecord}]
}

// readReceipts returns the ids of the letters that have been replayed.
func readReceipts(ctx context.Context, pipelines []session.Pipeline) (map[string]bool, error) {
	ids := map[string]bool{}
	for _, p := range pipelines {
		replays, err := state.List[state.Replay](ctx, p.Sink, state.ReplaysOf(p.Name))
		if err != nil {
			return nil, err
		}
		for _, replay := range replays {
			for _, id := range replay.Value.Letters {
				ids[id] = true
			}
		}
	}
	return ids, nil
}

// readLetters follows the scans. replayedBefore has the letters that had been replayed before those.
func (v *verification) readLetters(ctx context.Context, replayedBefore map[string]bool) error {
	replayedNow, err := readReceipts(ctx, v.session.Pipelines)
	if err != nil {
		return err
	}
	v.letters = letters{}
	lanes := v.lanesByPartition()
	for id := range lanes {
		v.letters[id] = partitionLetters{}
	}
	var read int64
	err = v.eachLetter(ctx, func(l outbox.Letter) error {
		from := state.Partition{Pipeline: l.Pipeline, Topic: l.Topic, TopicID: l.TopicID, Number: l.Partition}
		// After an unclean election, the letter's offset may be that of another record.
		if len(lanes[from]) > 0 && l.Generation >= landmark.Generation(lanes[from][0].cuts, l.Offset) {
			f := unloaded
			if id := l.ID(); replayedBefore[id] {
				f = replayed
			} else if replayedNow[id] {
				f |= replayed
			}
			v.letters[from][letterOrigin{l.Offset, l.RowOfEvent()}] = f
		}
		read++
		return v.tell(ctx, "reading the dead letters", read, 0)
	})
	if err != nil {
		return fmt.Errorf("reading the dead letters, which tell of the rows that never loaded: %w", err)
	}
	return nil
}

func (v *verification) eachLetter(ctx context.Context, visit func(outbox.Letter) error) error {
	partitions, err := v.session.Cluster.Ranges(ctx, v.session.DeadLettersTopic)
	if err != nil {
		return err
	}
	fetcher, err := v.session.Cluster.NewFetcher()
	if err != nil {
		return err
	}
	defer fetcher.Close()
	for _, partition := range partitions {
		err := fetcher.Scan(ctx, partition, func(record decode.Record) (int64, error) {
			if l, isLetter := outbox.ReadLetter(record); isLetter {
				return record.Offset + 1, visit(l)
			}
			return record.Offset + 1, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
