// Package spill keeps and sorts more records than fit in memory. What does not fit goes to a temporary file, which only
// its owner can read.
package spill

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// spoolBuffer is how many bytes a Spool keeps in memory.
const spoolBuffer = 1 << 20

// Spool keeps records in the order in which they come. The zero Spool is empty.
type Spool struct {
	buffer  []byte
	file    *os.File // nil while all fits in the buffer
	flushed int64
	// linked says that the file still has its name, because the system cannot remove one that is open.
	linked bool
}

// Add appends a copy of a record.
func (s *Spool) Add(record []byte) error {
	s.buffer = appendSized(s.buffer, record)
	if len(s.buffer) < spoolBuffer {
		return nil
	}
	return s.flush()
}

func appendSized(out, data []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(data))), data...)
}

func (s *Spool) flush() (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "driftgate-verify-")
		if err != nil {
			return explain(err)
		}
		s.linked = os.Remove(s.file.Name()) != nil // Without a name, it goes even if the process is killed.
	}
	_, err = s.file.Write(s.buffer)
	s.flushed += int64(len(s.buffer))
	s.buffer = s.buffer[:0]
	return explain(err)
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("using a temporary file: %w: set TMPDIR to a writable folder with more room", err)
}

// Size returns how many bytes the records take.
func (s *Spool) Size() int64 { return s.flushed + int64(len(s.buffer)) }

// Each shows visit every record, which is valid until visit returns.
func (s *Spool) Each(visit func(record []byte) error) error {
	for r := s.section(0, s.Size(), spoolBuffer); ; {
		more, err := r.next()
		if !more {
			return err
		}
		if err := visit(r.record); err != nil {
			return err
		}
	}
}

// Close gives up the records. It may be called again.
func (s *Spool) Close() (err error) {
	if s.file != nil {
		err = s.file.Close()
	}
	if s.linked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	*s = Spool{}
	return err
}

// reader reads some of a spool's records.
type reader struct {
	in     *bufio.Reader
	record []byte
}

// section reads the records between two earlier results of Size. Nothing may be added meanwhile.
func (s *Spool) section(from, to int64, bufferSize int) *reader {
	var all io.Reader = bytes.NewReader(s.buffer[max(from-s.flushed, 0):max(to-s.flushed, 0)])
	if from < s.flushed {
		all = io.MultiReader(io.NewSectionReader(s.file, from, min(to, s.flushed)-from), all)
	}
	return &reader{in: bufio.NewReaderSize(all, int(min(int64(bufferSize), to-from)))}
}

func (r *reader) next() (more bool, err error) {
	size, err := binary.ReadUvarint(r.in)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err == nil {
		r.record = slices.Grow(r.record[:0], int(size))[:size]
		_, err = io.ReadFull(r.in, r.record)
	}
	return err == nil, explain(err)
}
