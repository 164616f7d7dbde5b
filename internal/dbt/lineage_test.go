package dbt

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/schema"
)

// realManifest is what `dbt parse` 1.10 wrote for testdata/shop, without the macros and docs that come with dbt.
func realManifest(t *testing.T) []byte {
	data, err := os.ReadFile("testdata/manifest.json")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t *testing.T, path string, data []byte) {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func readersOf(l *Lineage, table string) (string, error) {
	found, err := l.Readers(func(name schema.Name) bool { return name.String() == table })
	return fmt.Sprint(found), err
}

func TestReadersAreAllThatIsDownstreamOfASource(t *testing.T) {
	l := &Lineage{Paths: []string{"testdata/manifest.json"}}
	for table, want := range map[string]string{
		"public.t":         "[{stg_orders model data-platform} {revenue model Finance team} {weekly_sales exposure sales@example.com}]",
		"public.customers": "[{stg_customers model } {revenue model Finance team} {weekly_sales exposure sales@example.com}]",
		"public.unread":    "[]",
		"public.orders":    "[]", // This is only dbt's name for public.t.
	} {
		if got, err := readersOf(l, table); got != want || err != nil {
			t.Errorf("%s: got %s (%v), want %s", table, got, err, want)
		}
	}
}

func TestAManifestThatCannotBeReadIsAnErrorEvenAfterAGoodOne(t *testing.T) {
	whole := realManifest(t)
	for name, data := range map[string][]byte{
		"missing": nil, "empty": {}, "cut short": whole[:len(whole)/2], "other JSON": []byte(`{"nodes": {}}`),
		"a catalog": bytes.Replace(whole, []byte("/manifest/v12"), []byte("/catalog/v1"), 1),
	} {
		path := filepath.Join(t.TempDir(), "manifest.json")
		l := &Lineage{Paths: []string{path}}
		write(t, path, whole)
		if err := l.Check(); err != nil {
			t.Fatal(err)
		}
		if data != nil {
			write(t, path, data)
		} else if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		if got, err := readersOf(l, "public.t"); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %s and %v, want an error that names the file", name, got, err)
		}
	}
}

func TestAManifestIsReadAgainWhenItHasChanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "manifest.json")
	l := &Lineage{Paths: []string{path}}
	for _, owner := range []string{"data-platform", "analytics"} {
		write(t, path, bytes.ReplaceAll(realManifest(t), []byte("data-platform"), []byte(owner)))
		if got, err := readersOf(l, "public.t"); !strings.Contains(got, owner) {
			t.Errorf("got %s (%v), want the owner %s", got, err, owner)
		}
	}
}
