package release

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// rollout writes to every partition of a pipeline while its instances come and go.
type rollout struct {
	*pipeline
	rows int
}

const rolloutPartitions = 6

func TestTheReleaseRunsBesideThisTree(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) target{"postgres": postgresTarget, "clickhouse": clickHouseTarget} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			to := open(t)
			r := &rollout{pipeline: newPipelineOver(t, to, rolloutPartitions)}
			_, stopOld := r.startDaemon(released)
			r.writeUntilShared(1, "")
			_, stopNew := r.startDaemon(current)
			r.writeUntilShared(2, "")
			r.writeUntilShared(2, "added")
			stopOld()
			r.writeUntilShared(1, "added")

			r.startDaemon(released) // The upgrade is rolled back.
			r.writeUntilShared(2, "added")
			stopNew()
			r.writeUntilShared(1, "added")
			r.expectEveryRowOnce(to)
		})
	}
}

// writeUntilShared writes until so many instances each own partitions, and then has them load some more.
func (r *rollout) writeUntilShared(instances int, extraColumn string) {
	r.await(fmt.Sprint(instances, " instances to share the partitions"), func() bool {
		r.write(extraColumn)
		return r.owners() == instances
	})
	r.write(extraColumn)
	r.await("the rows to load", func() bool {
		status := r.status(current)
		return status["appended"].Rows >= r.rows && status["merged"].Rows >= r.rows
	})
}

// write adds a row to each table through each partition. A key of the merged table stays in its partition.
func (r *rollout) write(extraColumn string) {
	columns, extraValue := "id int, n int", ""
	if extraColumn != "" {
		columns, extraValue = columns+", "+extraColumn+" text", `, "x"`
	}
	for partition := range int32(rolloutPartitions) {
		r.rows++
		r.send(partition,
			event("appended", columns, fmt.Sprintf("[%d, 0%s]", r.rows, extraValue)),
			event("merged", columns, fmt.Sprintf("[%d, %d%s]", partition, r.rows, extraValue), keyed))
	}
}

// owners returns the number of the group's members, or 0 while any of them has no partition.
func (r *rollout) owners() int {
	groups, err := kadm.NewClient(r.kafka).DescribeGroups(r.t.Context())
	must(r.t, err)
	owners := 0
	for name, group := range groups {
		if !strings.HasPrefix(name, r.topic) {
			continue
		}
		for _, member := range group.Members {
			if assigned, ok := member.Assigned.AsConsumer(); !ok || len(assigned.Topics) == 0 {
				return 0
			}
			owners++
		}
	}
	return owners
}

func (r *rollout) expectEveryRowOnce(to target) {
	var ids []string
	for id := 1; id <= r.rows; id++ {
		ids = append(ids, strconv.Itoa(id))
	}
	appended, err := to.read("appended", "id")
	must(r.t, err)
	expect(r.t, "the appended rows", appended, ids)
	merged, err := to.read("merged", "n")
	must(r.t, err)
	expect(r.t, "the merged rows", merged, ids[len(ids)-rolloutPartitions:])
}
