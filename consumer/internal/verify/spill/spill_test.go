package spill

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRecordsComeBackInOrderOfKey(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	for _, count := range []int{0, 1, 30_000} { // The last takes many runs, and a file.
		random, s := rand.New(rand.NewPCG(1, uint64(count))), NewSorter(64<<10)
		var want, got []string
		for range count {
			key := make([]byte, random.IntN(12))
			for i := range key {
				key[i] = byte(random.IntN(3))
			}
			want = append(want, string(key))
			if err := s.Add(key, []byte(strings.Repeat(string(key), 20))); err != nil {
				t.Fatal(err)
			}
		}
		err := s.Each(func(key, value []byte) error {
			if string(value) != strings.Repeat(string(key), 20) {
				t.Fatalf("the key %q has the value %q", key, value)
			}
			got = append(got, string(key))
			return nil
		})
		slices.Sort(want)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("of %d records, %d came back, sorted: %t, with the error %v", count, len(got), slices.IsSorted(got), err)
		}
		if usedFile := s.runs.file != nil; usedFile != (count > 1) {
			t.Errorf("%d records used a file: %t", count, usedFile)
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestAFolderThatCannotBeUsedIsExplained(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	var s Spool
	if err := s.Add(make([]byte, spoolBuffer)); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("the error is %v", err)
	}
}
