package wire

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/driftgate/driftgate/schema"
)

// Scanner cuts JSON into its values, without copying or allocating. It checks the
// grammar; what is inside a string is for whoever reads that value to check.
// After an error every method returns nothing, and End tells of it.
//
//	for more := s.Enter(); more; more = s.More('}') { name, value := s.Name(), s.Value() }
type Scanner struct {
	data   []byte
	at     int
	depth  int
	failed bool
}

// Scan starts at the beginning of data.
func Scan(data []byte) Scanner { return Scanner{data: data} }

// Peek returns the first byte of what comes next, or 0.
func (s *Scanner) Peek() byte {
	for ; s.at < len(s.data) && !s.failed; s.at++ {
		if c := s.data[s.at]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			return c
		}
	}
	return 0
}

// Failed reports whether the JSON so far is not valid.
func (s *Scanner) Failed() bool { return s.failed }

// End returns an error unless all the data was one valid value. It quotes none of it.
func (s *Scanner) End() error {
	switch s.Peek(); {
	case s.depth > schema.MaxDepth:
		return ErrTooDeep
	case s.failed || s.at < len(s.data):
		return fmt.Errorf("not valid JSON, at byte %d", s.at)
	}
	return nil
}

// Enter goes into the object or array that Peek has shown, and reports whether it has a member.
func (s *Scanner) Enter() bool {
	const toClosing = '}' - '{'
	closing := s.Peek() + toClosing
	if s.depth++; s.depth > schema.MaxDepth || (closing != '}' && closing != ']') {
		s.failed = true
		return false
	}
	if s.at++; s.Peek() == closing {
		s.at, s.depth = s.at+1, s.depth-1
		return false
	}
	return true
}

// More reports, after a member, whether another follows before the closing bracket.
func (s *Scanner) More(closing byte) bool {
	switch s.Peek() {
	case ',':
		s.at++
		return true
	case closing:
		s.at, s.depth = s.at+1, s.depth-1
	default:
		s.failed = true
	}
	return false
}

// Name reads a member's name and its colon. Only a name with an escape in it is copied.
func (s *Scanner) Name() []byte {
	if s.Peek() != '"' {
		s.failed = true
		return nil
	}
	start, end, escaped := s.at, s.at+1, false
	for ; end < len(s.data) && s.data[end] != '"'; end++ {
		if s.data[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if s.at = min(end+1, len(s.data)); s.Peek() != ':' {
		s.failed = true
		return nil
	}
	if s.at++; !escaped {
		return s.data[start+1 : end]
	}
	name, err := jsontext.AppendUnquote(nil, s.data[start:end+1])
	s.failed = err != nil
	return name
}

// Skip steps over known, a whole object or array, if that comes next.
func (s *Scanner) Skip(known []byte) bool {
	if s.Peek() == 0 || !bytes.HasPrefix(s.data[s.at:], known) {
		return false
	}
	s.at += len(known)
	return true
}

// Value reads the next value, or gives nil.
func (s *Scanner) Value() []byte {
	first := s.Peek()
	start := s.at
	switch first {
	case '"':
		s.text()
	case '{':
		for more := s.Enter(); more; more = s.More('}') {
			s.Name()
			s.Value()
		}
	case '[':
		for more := s.Enter(); more; more = s.More(']') {
			s.Value()
		}
	case 't':
		s.word("true")
	case 'f':
		s.word("false")
	case 'n':
		s.word("null")
	default:
		s.number()
	}
	if s.failed {
		return nil
	}
	return s.data[start:s.at]
}

func (s *Scanner) text() {
	for end := s.at + 1; ; end++ {
		n := bytes.IndexByte(s.data[end:], '"')
		if n < 0 {
			s.at, s.failed = len(s.data), true
			return
		}
		end += n
		before := end - 1
		for s.data[before] == '\\' {
			before--
		}
		if (end-before)%2 == 1 {
			s.at = end + 1
			return
		}
	}
}

func (s *Scanner) word(word string) {
	if end := s.at + len(word); end <= len(s.data) && string(s.data[s.at:end]) == word {
		s.at = end
	} else {
		s.failed = true
	}
}

func (s *Scanner) number() {
	if s.take('-'); !s.take('0') {
		s.digits()
	}
	if s.take('.') {
		s.digits()
	}
	if s.take('e') || s.take('E') {
		_ = s.take('-') || s.take('+')
		s.digits()
	}
}

func (s *Scanner) take(c byte) bool {
	if s.at < len(s.data) && s.data[s.at] == c && !s.failed {
		s.at++
		return true
	}
	return false
}

func (s *Scanner) digits() {
	end := s.at
	for end < len(s.data) && s.data[end]-'0' <= 9 {
		end++
	}
	if s.failed = s.failed || end == s.at; !s.failed {
		s.at = end
	}
}
