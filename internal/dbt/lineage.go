package dbt

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/schema"
)

// Lineage follows some manifest files, and reads each again when it has changed. It is safe for concurrent use.
type Lineage struct {
	Paths []string

	mu   sync.Mutex
	read map[string]readFile // by path
}

type readFile struct {
	manifest
	info os.FileInfo
}

// Check fails unless every manifest can be read.
func (l *Lineage) Check() error {
	_, err := l.Readers(func(schema.Name) bool { return false })
	return err
}

// Readers returns the models and exposures that read a table, given a test of whether a dbt source is that table. dbt
// knows only tables, so they read all its columns. With an error, there may be more than it returns.
func (l *Lineage) Readers(isTable func(source schema.Name) bool) (all []readers.Reader, failures error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, path := range l.Paths {
		m, err := l.current(path)
		all, failures = append(all, m.readersOf(isTable)...), errors.Join(failures, err)
	}
	return all, failures
}

// current needs the caller to hold mu.
func (l *Lineage) current(path string) (manifest, error) {
	info, statErr := os.Stat(path)
	known, isKnown := l.read[path]
	if isKnown && statErr == nil && os.SameFile(info, known.info) &&
		info.ModTime().Equal(known.info.ModTime()) && info.Size() == known.info.Size() {
		return known.manifest, nil
	}
	m, err := readManifest(path)
	if err := cmp.Or(err, statErr); err != nil {
		return manifest{}, err
	}
	if l.read == nil {
		l.read = map[string]readFile{}
	}
	l.read[path] = readFile{m, info}
	return m, nil
}
