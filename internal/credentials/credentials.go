// Package credentials reads certificates and secrets from files. No error of it quotes one, or its path.
package credentials

import (
	"errors"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/internal/textfile"
)

// Error is a failure on our side, before anything was put to the server. It says its own fix.
type Error struct{ Cause error }

func (e Error) Error() string { return e.Cause.Error() }

// readFile does not quote the path, since a secret is easily given in its place.
func readFile(setting, path string) ([]byte, error) {
	data, err := textfile.Read(path)
	if err == nil {
		return data, nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		return nil, Error{fmt.Errorf("%s must be the path of a file: %w", setting, cause)}
	}
	return nil, Error{fmt.Errorf("%s must be a text file in UTF-8; convert a JKS or PKCS#12 store to PEM", setting)}
}

// SecretIn reads the file that a setting names.
func SecretIn(setting, path string) (string, error) {
	data, err := readFile(setting, path)
	secret := strings.TrimRight(string(data), "\r\n")
	if err == nil && secret == "" {
		err = Error{errors.New(setting + ": the file is empty")}
	}
	return secret, err
}
