package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/driftgate/driftgate/schema"
)

// envelope is an event cut into its parts, each still JSON.
type envelope struct {
	version, source, labels, schema, key, state, run []byte

	rows, deletes         []byte
	rowCount, deleteCount int
	// fault is what is wrong with the artifact. It matters only in a version that we know.
	fault error
}

// scanner reads JSON leniently: what is wrong inside a string or a cell is the fault of that row alone.
type scanner struct {
	*jsontext.Decoder
	data []byte
}

func scan(data []byte) scanner {
	return scanner{jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), data}
}

// value returns the next value as a part of the scanner's data.
func (s scanner) value() ([]byte, error) {
	value, err := s.ReadValue()
	end := int(s.InputOffset())
	return s.data[end-len(value) : end], err
}

// members calls visit before each value of the object or array that comes next. visit must read the value.
func (s scanner) members(visit func(name []byte) error) error {
	open, err := s.ReadToken()
	if err != nil {
		return err
	}
	object := open.Kind() == '{'
	for kind := s.PeekKind(); kind != '}' && kind != ']'; kind = s.PeekKind() {
		var name []byte
		if object {
			if name, err = s.value(); err != nil {
				return err
			}
			name = unquoted(name)
		}
		if err := visit(name); err != nil {
			return err
		}
	}
	_, err = s.ReadToken()
	return err
}

func unquoted(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	name, _ := jsontext.AppendUnquote(nil, quoted) // a name that is not Unicode matches no column
	return name
}

func eachElement(array []byte, visit func(i int, element []byte) error) error {
	s, i := scan(array), -1
	return s.members(func([]byte) error {
		element, err := s.value()
		if err != nil {
			return err
		}
		i++
		return visit(i, element)
	})
}

func splitEnvelope(data []byte) (*envelope, error) {
	if tooDeep(data) {
		return nil, fmt.Errorf("the message nests more than %d levels deep", schema.MaxDepth)
	}
	s := scan(data)
	if s.PeekKind() != '{' {
		return nil, errors.New("not an ExtractResult: the message is not a JSON object")
	}
	e := &envelope{fault: errors.New("not an ExtractResult: artifact is missing")}
	parts := map[string]*[]byte{
		"version": &e.version, "source": &e.source, "labels": &e.labels, "schema": &e.schema, "key": &e.key, "state": &e.state, "run": &e.run,
	}
	err := s.members(func(name []byte) error {
		field := strings.ToLower(string(name))
		if field == "artifact" && s.PeekKind() == '{' {
			return e.splitArtifact(s)
		}
		value, err := s.value()
		if part, ok := parts[field]; ok {
			*part = value
		} else if field == "artifact" {
			e.fault = errors.New(`artifact must be {"rows": […], "deletes": […]}`)
		}
		return err
	})
	if err == nil {
		if _, err = s.ReadToken(); errors.Is(err, io.EOF) {
			return e, nil
		}
	}
	// The library's own message may quote the record.
	at := s.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at = syntax.ByteOffset
	}
	return nil, fmt.Errorf("not valid JSON, at byte %d", at)
}

func (e *envelope) splitArtifact(s scanner) error {
	e.fault = nil
	var known, unknown bool
	err := s.members(func(name []byte) error {
		list, count := &e.rows, &e.rowCount
		field := strings.ToLower(string(name))
		switch field {
		case "rows":
		case "deletes":
			list, count = &e.deletes, &e.deleteCount
		default:
			unknown = true
			return s.SkipValue()
		}
		known = true
		if kind := s.PeekKind(); kind != '[' || *list != nil {
			if kind != 'n' {
				e.fault = fmt.Errorf("artifact.%s must be one array", field)
			}
			return s.SkipValue()
		}
		start := int(s.InputOffset())
		start += bytes.IndexByte(s.data[start:], '[')
		err := s.members(func([]byte) error {
			*count++
			_, err := s.ReadValue()
			return err
		})
		if err == nil {
			*list = s.data[start:s.InputOffset()]
		}
		return err
	})
	if unknown && !known { // loading it as empty would lose whatever it points to
		e.fault = errors.New("artifact has neither rows nor deletes")
	}
	return err
}

func tooDeep(data []byte) bool {
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '[', '{':
			if depth++; depth > schema.MaxDepth {
				return true
			}
		case ']', '}':
			depth--
		}
	}
	return false
}
