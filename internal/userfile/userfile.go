// Package userfile reads the files that people save: with a byte order mark, in UTF-16, or from standard input.
package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/driftgate/driftgate/events"
)

// raw returns the bytes of a file, or of standard input for "-".
func raw(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(os.Stdin)
	}
	return os.ReadFile(path)
}

// Text returns a file as UTF-8.
func Text(path string) ([]byte, error) {
	data, err := raw(path)
	if err == nil {
		data, err = decoded(data)
	}
	if err == nil && bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s has NUL bytes, as UTF-32 does, or UTF-16 without a byte order mark: save it as UTF-8", path)
	}
	return data, err
}

func decoded(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// Lines returns a file whose lines may be any bytes. Only one that starts as JSON is taken for text.
func Lines(path string) ([]byte, error) {
	data, err := raw(path)
	if text, decoding := decoded(data); decoding == nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return text, err
	}
	return data, err
}

// CheckUTF8 names the first line that is in another encoding, whose letters a JSON decoder would replace without a word.
func CheckUTF8(path string, text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return fmt.Errorf("%s:%d: this line is not UTF-8: save the file as UTF-8", path, number)
		}
	}
	return nil
}

// Value is a JSON value and the line on which it starts.
type Value struct {
	JSON json.RawMessage
	Line int
}

// Values reads JSON values that follow one another, however they are laid out. An array stands for its elements.
func Values(path string) ([]Value, error) {
	data, err := Text(path)
	if err != nil {
		return nil, err
	}
	return values(path, data)
}

func values(path string, data []byte) (values []Value, err error) {
	if err := CheckUTF8(path, data); err != nil {
		return nil, err
	}
	in := json.NewDecoder(bytes.NewReader(data))
	line, counted := 1, 0
	lineAt := func(offset int) int {
		line, counted = line+bytes.Count(data[counted:max(offset, counted)], []byte("\n")), max(offset, counted)
		return line
	}
	array := bytes.HasPrefix(bytes.TrimSpace(data), []byte("["))
	if array {
		_, err = in.Token()
	}
	for err == nil && in.More() {
		var value json.RawMessage
		if err = in.Decode(&value); err == nil {
			values = append(values, Value{value, lineAt(int(in.InputOffset()) - len(value))})
		}
	}
	if err == nil && array {
		_, err = in.Token()
	}
	rest := data[in.InputOffset():]
	if rest = bytes.TrimLeft(rest, ", \t\r\n"); err == nil && len(rest) > 0 {
		err = errors.New("there is more after the end")
	}
	if err != nil {
		return nil, fmt.Errorf("%s:%d: not valid JSON from here on: %w", path, lineAt(len(data)-len(rest)), err)
	}
	return values, nil
}

// Columns reads a column file: an array of columns, or an object that has one under "columns" or "schema".
// It also returns that object's key, if it has one.
func Columns(path string) (columns []events.Column, key []string, err error) {
	text, err := Text(path)
	if err != nil {
		return nil, nil, err
	}
	return ColumnsIn(path, text)
}

// ColumnsIn is Columns for a file that has been read.
func ColumnsIn(path string, text []byte) (columns []events.Column, key []string, err error) {
	values, err := values(path, text)
	if err != nil {
		return nil, nil, err
	}
	var wrapper struct {
		Columns, Schema []json.RawMessage
		Key             []string
	}
	if len(values) == 1 && json.Unmarshal(values[0].JSON, &wrapper) == nil && len(wrapper.Columns)+len(wrapper.Schema) > 0 {
		line := values[0].Line
		values = nil
		for _, column := range append(wrapper.Columns, wrapper.Schema...) {
			values = append(values, Value{column, line})
		}
	}
	columns = make([]events.Column, len(values))
	for i, value := range values {
		if err := json.Unmarshal(value.JSON, &columns[i]); err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", path, value.Line, err)
		}
	}
	return columns, wrapper.Key, nil
}
