package userfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestColumns(t *testing.T) {
	const want = "[{a int true [] []}]"
	for content, want := range map[string]string{
		`[{"name": "a", "dtype": "int"}]`:                        want,
		"\ufeff[\r\n  {\"Name\": \"a\", \"TYPE\": \"int\"}\r\n]": want,
		`[["a", "int"]]`:              want,
		`{"columns": [["a", "int"]]}`: want,
		"\xff\xfe[\x00[\x00\"\x00a\x00\"\x00,\x00\"\x00i\x00n\x00t\x00\"\x00]\x00]\x00": want,
		"[\n[\"a\", \"int\"],\n{\"name\": \"b\"}]":                                      "c.json:3: a column is",
		"[\n[\"a\", \"int\"],\n\n[\"b\"":                                                "c.json:4: not valid JSON",
		`[["a", "int"]] [["b", "int"]]`:                                                 "more after the end",
	} {
		path := filepath.Join(t.TempDir(), "c.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if columns, _, err := Columns(path); !strings.Contains(fmt.Sprint(columns, err), want) {
			t.Errorf("%q gives %v, %v; want %s", content, columns, err, want)
		}
	}
}
