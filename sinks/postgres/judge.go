package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/schema"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlsink"
)

// judgeRows applies the first %[1]d rows of the cursor driftgate_rows with the statements %[2]s, and lists those that
// fail in a setting. A block takes no parameters and returns nothing, hence the cursor and the setting.
//
// A subtransaction for each row would use up a transaction id for each. So one runs until a row fails, and the good
// rows that were rolled back with it are then applied again outside it. The errors that it catches are those of
// dataFault. Their messages may quote values, and stay in the server.
const judgeRows = `#variable_conflict use_column
DECLARE
  source refcursor := 'driftgate_rows'; driftgate_row record; start int := 1; place int; faults json[] := '{}';
  code text; context text; in_schema text; in_table text; in_column text; by_constraint text; raised boolean;
BEGIN
  LOOP
    BEGIN
      FOR i IN start..%[1]d LOOP place := i; FETCH ABSOLUTE i FROM source INTO driftgate_row; %[2]s END LOOP;
      EXIT;
    EXCEPTION WHEN OTHERS OR assert_failure THEN
      GET STACKED DIAGNOSTICS code = RETURNED_SQLSTATE, context = PG_EXCEPTION_CONTEXT, in_schema = SCHEMA_NAME,
        in_table = TABLE_NAME, in_column = COLUMN_NAME, by_constraint = CONSTRAINT_NAME;
      raised := split_part(context, chr(10), 1) LIKE '%% RAISE';
      IF NOT raised AND code !~ '^(2[123]|P0|54000)' THEN RAISE; END IF;
      faults := faults || json_build_object('Place', place, 'Code', code, 'Raised', raised, 'Schema', in_schema,
        'Table', in_table, 'Column', in_column, 'Constraint', by_constraint);
    END;
    FOR i IN start..place - 1 LOOP FETCH ABSOLUTE i FROM source INTO driftgate_row; %[2]s END LOOP;
    start := place + 1;
  END LOOP;
  CLOSE source;
  PERFORM set_config('driftgate.faults', to_json(faults)::text, true);
END`

// fault is what judgeRows tells of an error.
type fault struct {
	Code, Schema, Table, Column, Constraint string
	Raised                                  bool
}

func (f fault) asError() error {
	err := &pgconn.PgError{Code: f.Code, SchemaName: f.Schema, TableName: f.Table, ColumnName: f.Column,
		ConstraintName: f.Constraint}
	if f.Raised {
		err.Routine = raiseRoutine
	}
	return err
}

// OneRow has OFFSET 0 so that the planner cannot take the values for constants, and work out both arms of the CASE in
// FromStage.
func (engine) OneRow(s sqlsink.Staging) string {
	columns := make([]string, len(s.Columns))
	for i := range columns {
		columns[i] = fmt.Sprintf("driftgate_row.c%d AS c%[1]d", i)
	}
	return "(SELECT " + strings.Join(columns, ", ") + " OFFSET 0)"
}

func (e engine) Judge(ctx context.Context, c sqlsink.Conn, s sqlsink.Staging, scripts [][]string) ([]sinks.RefusedRow, error) {
	apply := "CASE driftgate_row.step"
	for n, script := range scripts {
		apply += fmt.Sprintf(" WHEN %d THEN %s;", n, strings.Join(script, "; "))
	}
	apply += " END CASE;"
	declare := "DECLARE driftgate_rows SCROLL CURSOR FOR SELECT * FROM " + e.Bound(s) + " AS s"
	var refused []sinks.RefusedRow
	explained := map[fault]sinks.RefusedRow{}
	err := eachBound(s, func(b bound, rows []int) error {
		if err := b.run(ctx, c, declare).Err; err != nil {
			return err
		}
		if err := c.Exec(ctx, "DO "+literal(fmt.Sprintf(judgeRows, len(rows), apply))); err != nil {
			return err
		}
		var found []struct {
			fault
			Place int
		}
		if err := c.QueryRowContext(ctx, "SELECT current_setting('driftgate.faults')").Scan(jsonInto{&found}); err != nil {
			return err
		}
		for _, f := range found {
			row, ok := explained[f.fault]
			if !ok {
				row, ok = e.RowFault(ctx, c, schema.Table{}, f.asError())
			}
			if !ok {
				return fmt.Errorf("explaining a refused row (SQLSTATE %s)", f.Code)
			}
			explained[f.fault] = row
			row.Row = rows[f.Place-1]
			refused = append(refused, row)
		}
		return nil
	})
	return refused, err
}
