package testservers

import "testing"

// Python returns a Python that can build events/python and has the libraries that it reads from, or skips the test.
func Python(t testing.TB) string {
	t.Helper()
	return address(t, "DRIFTGATE_TEST_PYTHON")
}
