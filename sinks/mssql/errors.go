package mssql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tds "github.com/microsoft/go-mssqldb"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

// The server's error numbers that are told apart.
const (
	lockTimedOut     = 1222
	noSuchObject     = 208
	deadlockVictim   = 1205
	nullRefused      = 515
	constraintFailed = 547
	duplicateKey     = 2627
	duplicateInIndex = 2601
	firstUserError   = 50000
	unnumbered       = 33557097 // Babelfish gives it to every error that it has no other number for
)

// transientErrors have the severity of a user's mistake, but come from the state of the server or of the transaction.
var transientErrors = []int32{
	596, 601, 615, 921, 922, 926, 927, 942, 952, 976, 978, 983, 1204, 3902, 3903, 3906, 3930, 3960, 3961, 3971, 3989, 4060, 4221, 6005,
	10928, 10929, 10936, 18456, 40143, 40197, 40501, 40540, 40613, 41301, 41302, 41305, 41325, 49918, 49919, 49920,
	40549, 40550, 40551, 40552, 40553, // Azure SQL has ended a session that used too much
}

// faults has the errors that values cause. The server's own words for them may quote a value.
var faults = map[string][]int32{
	"NULL in a column that is NOT NULL":             {nullRefused, 233},
	"refused by a constraint":                       {constraintFailed, 550},
	"a key that the table has already":              {duplicateKey, duplicateInIndex, 1505},
	"too large for the table or one of its indexes": {511, 1946, 2628, 8152},
	"a value that the table does not take": {220, 232, 235, 241, 242, 244, 245, 248, 293, 295, 298, 517, 535,
		536, 537, 3623, 8114, 8115, 8134, 8169, 13609},
	"refused by a trigger": {3609, 3616},
}

// errorsOf lists what the server said, first to last.
func errorsOf(err error) []tds.Error {
	failure, ok := errors.AsType[tds.Error](err)
	if ok && len(failure.All) == 0 {
		return []tds.Error{failure}
	}
	return failure.All
}

func faultOf(e tds.Error) (reason string, ok bool) {
	for words, numbers := range faults {
		if slices.Contains(numbers, e.Number) {
			reason = words
		}
	}
	switch {
	case e.Number >= 9400 && e.Number < 9500, e.Number >= 6900 && e.Number < 7000:
		reason = "not XML that the column takes"
	case e.Number >= firstUserError && e.Number != unnumbered:
		reason = "refused by a trigger"
	}
	return fmt.Sprintf("%s (error %d)", reason, e.Number), reason != ""
}

func busy(e tds.Error) bool { return e.Number == lockTimedOut || e.Number == deadlockVictim }

// outage reports whether retrying may help. Severities above 16 are about resources and the server itself.
func outage(e tds.Error) bool {
	return e.Class > 16 || e.Number == 0 || slices.Contains(transientErrors, e.Number)
}

func (engine) Classify(err error) error {
	if changed, ok := errors.AsType[*changedValue](err); ok {
		return &sinks.Denied{Reason: changed.Error()}
	}
	all := errorsOf(err)
	switch {
	case slices.ContainsFunc(all, busy):
		return sinks.ErrBusy
	case len(all) == 0:
		return err
	}
	var words []string
	for _, e := range all {
		reason, fault := faultOf(e)
		if !fault || isOwnRefusal(e.Message) {
			reason = fmt.Sprintf("%s (error %d)", strings.TrimSuffix(e.Message, "."), e.Number)
		}
		words = append(words, reason)
	}
	reason := strings.Join(slices.Compact(words), "; ")
	if slices.ContainsFunc(all, outage) {
		return errors.New(reason)
	}
	return &sinks.Denied{Reason: reason}
}

var (
	namedConstraint = regexp.MustCompile(`(?:constraint|index) ['"]([^'"]+)['"]`)
	namedColumn     = regexp.MustCompile(`column ['"]([^'"]+)['"]`)
)

func (engine) RowFault(_ context.Context, _ sqlsink.Conn, table schema.Table, err error) (row sinks.RefusedRow, ok bool) {
	if changed, ok := errors.AsType[*changedValue](err); ok {
		return sinks.RefusedRow{Column: changed.column, Reason: changed.reason}, true
	}
	all := errorsOf(err)
	if len(all) == 0 || slices.ContainsFunc(all, busy) || slices.ContainsFunc(all, outage) {
		return row, false
	}
	// Only the first is the cause: that a trigger failed for lack of a permission is not the row's fault.
	cause := all[0]
	row.Reason, ok = faultOf(cause)
	if !ok {
		return row, false
	}
	constraint, column := namedConstraint.FindStringSubmatch(cause.Message), namedColumn.FindStringSubmatch(cause.Message)
	switch {
	case cause.Number == nullRefused, cause.Number == constraintFailed: // these quote no value
		if constraint != nil {
			row.Reason = fmt.Sprintf("refused by the constraint %s (error %d)", quote(constraint[1]), cause.Number)
		}
		if column != nil && schema.Find(table.Columns, column[1]) >= 0 {
			row.Column = table.Columns[schema.Find(table.Columns, column[1])].Name
		}
	case (cause.Number == duplicateKey || cause.Number == duplicateInIndex) && constraint != nil:
		if ix, found := indexNamed(table, constraint[1]); found {
			row.Reason = fmt.Sprintf("%s has this key already, or one that it takes for the same (error %d)", ix.What,
				cause.Number)
			if len(ix.Keys) == 1 {
				row.Column = ix.Keys[0]
			}
		}
	}
	return row, true
}

func indexNamed(table schema.Table, name string) (index, bool) {
	for _, c := range table.Columns {
		for _, ix := range factsOf(c).Indexes {
			if ix.Name == name {
				return ix, true
			}
		}
	}
	return index{}, false
}
