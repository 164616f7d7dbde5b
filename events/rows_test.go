package events

import (
	"math/big"
	"net"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/driftgate/driftgate/schema"
)

func TestNoDatabaseDriverIsPulledIn(t *testing.T) {
	modules := must(exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if .Module}}{{.ImportPath}}{{end}}", ".").Output())
	allowed := regexp.MustCompile(`^(github\.com/(driftgate/driftgate/(events|schema|internal/topic)$|twmb/franz-go/|klauspost/compress|pierrec/lz4|go-json-experiment/json)|golang\.org/x/)`)
	for path := range strings.FieldsSeq(string(modules)) {
		if !allowed.MatchString(path) {
			t.Errorf("every producer would have to build %s", path)
		}
	}
	if !strings.Contains(string(modules), "franz-go") {
		t.Errorf("the list lacks even the Kafka client: %s", modules)
	}
}

type described struct {
	name                     string
	precision, scale, length int64
}

func (d described) DatabaseTypeName() string          { return d.name }
func (d described) DecimalSize() (int64, int64, bool) { return d.precision, d.scale, d.scale >= 0 }
func (d described) Length() (int64, bool)             { return d.length, d.length > 0 }

func TestTypeNamesOfOtherDrivers(t *testing.T) {
	for _, c := range []struct {
		system schema.System
		column described
		want   string
	}{
		{"mssql", described{"DECIMAL", 18, 2, 0}, "decimal(18,2)"},
		{"mssql", described{"MONEY", 19, 4, 0}, "money"},
		{"mssql", described{"NVARCHAR", 0, -1, 40}, "nvarchar(40)"},
		{"mssql", described{"NVARCHAR", 0, -1, 1073741822}, "nvarchar"},
		{"mssql", described{"DATETIME2", 23, 3, 0}, "datetime2(3)"},
		{"mssql", described{"DATETIME", 0, 0, 0}, "datetime"},
		{"mysql", described{"UNSIGNED BIGINT", 0, -1, 0}, "bigint unsigned"},
		{"mysql", described{"DATETIME", 6, 6, 0}, "datetime(6)"},
		{"clickhouse", described{"DateTime64(3, 'UTC')", 0, 3, 0}, "DateTime64(3, 'UTC')"},
		{"postgres", described{"NUMERIC", 3, 2046, 0}, "numeric"},
	} {
		if got := dtypeOf(c.column, c.system); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestValuesOfOtherDrivers(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		system schema.System
		dtype  string
		value  any
		want   string
	}{
		{"mssql", "uniqueidentifier", given("bytes", "99bceea00b9cf84ebb6d6bb9bd380a11"), `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
		{"mssql", "datetime", noon.Add(3 * time.Millisecond), `"2026-03-01T12:00:00.003"`},
		{"mysql", "bit", []byte{1}, "true"},
		{"api", "date", noon, `"2026-03-01T12:00:00"`}, // for the pipeline to refuse
		{"clickhouse", "UInt256", new(big.Int).Lsh(big.NewInt(1), 70), `"1180591620717411303424"`},
		{"clickhouse", "IPv4", net.IPv4(127, 0, 0, 1), `"127.0.0.1"`},
		{"clickhouse", "Array(UInt8)", []byte{1, 2}, "[1,2]"},
		{"clickhouse", "Array(Nullable(Float32))", []*float32{new(float32(0.1)), nil}, "[0.1,null]"},
		{"clickhouse", "Map(Int8, DateTime)", map[int8]time.Time{1: noon}, `{"1":"2026-03-01T12:00:00Z"}`},
		{"clickhouse", "Tuple(d Date, n Int8)", []any{noon.Add(12 * time.Hour), int8(1)}, `["2026-03-02",1]`},
	} {
		value, err := wireValue(c.value, c.system.Type(c.dtype), c.system)
		if got := string(must(marshal(value))); err != nil || got != c.want {
			t.Errorf("%v: got %s, %v", c, got, err)
		}
	}
}
