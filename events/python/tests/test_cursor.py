import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import psycopg
import psycopg2
import pytest
from driftgate_events import Column, Extract, PublishError
from psycopg.rows import dict_row

T = Extract(table="t")
COMMON = [
    ("1.10::numeric(30,2)", "numeric(30,2)", "1.10"),
    ("1e-20::numeric", "numeric", "0.00000000000000000001"),
    ("'a'::varchar(5)", "varchar(5)", "a"),
    ("'\\x00ff'::bytea", "bytea", "AP8="),
    ("'2026-03-01 10:00:00.000001'::timestamp", "timestamp", "2026-03-01T10:00:00.000001"),
    ("'{1,NULL}'::int8[]", "int8[]", [1, None]),
    ("'127.0.0.1'::inet", "text", "127.0.0.1"),
]
AS_TEXT = [
    ("'1 mon 2 days 00:00:00.5'::interval", "interval", "1 mon 2 days 00:00:00.5"),
    ("ARRAY['1 year'::interval]", "interval[]", ["1 year"]),
    ("'[0.12345678901234567890123]'::jsonb", "jsonb", ["#0.12345678901234567890123"]),
    ("ARRAY['\"x\"'::json]", "json[]", ["x"]),
    ("'infinity'::timestamptz(3)", "timestamptz(3)", "infinity"),
    ("'24:00'::time", "time", "24:00:00"),
    ("'[1,3)'::int4range", "text", "[1,3)"),
    ("1200::numeric(3,-2)", "numeric(3,-2)", "1200"),
]


def query(cases):
    return "SELECT " + ", ".join(f"{sql} AS c{i}" for i, (sql, _, _) in enumerate(cases)) + " FROM generate_series(1, 1001)"


@pytest.mark.parametrize(
    ("connect", "options", "cases"),
    [
        (psycopg.connect, {}, COMMON + AS_TEXT),
        (psycopg.connect, {"name": "streamed", "row_factory": dict_row}, COMMON + AS_TEXT),
        (psycopg2.connect, {}, COMMON),
        (psycopg2.connect, {"name": "streamed"}, COMMON),
    ],
)
def test_postgres(postgres, sent, connect, options, cases):
    with closing(connect(postgres)) as connection, connection.cursor(**options) as cursor:
        cursor.execute(query(cases))
        assert sent.publish_cursor(cursor, T) == 1001
    assert sent.events[0]["source"]["system"] == "postgres"
    assert sent.dtypes == [dtype for _, dtype, _ in cases]
    assert sent.rows == [[value for _, _, value in cases]] * 1001


def test_the_cursor_reads_as_before_afterwards(postgres, sent):
    with psycopg.connect(postgres) as connection:
        cursor = connection.execute("SELECT interval '1 day' AS span")
        sent.publish_cursor(cursor, T)
        assert cursor.execute("SELECT interval '1 day'").fetchone() == (timedelta(days=1),)


@pytest.mark.parametrize(("connect", "options"), [(psycopg2.connect, {}), (psycopg.connect, {"binary": True})])
def test_values_that_a_driver_has_changed_are_refused(postgres, sent, connect, options):
    with closing(connect(postgres)) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT interval '1 mon' AS span", **options)
        with pytest.raises(PublishError, match="changes the values of column 'span'"):
            sent.publish_cursor(cursor, T)
        cursor.execute("SELECT interval '1 mon'::text AS span", **options)
        sent.publish_cursor(cursor, Extract(table="t", columns=[Column("span", "interval")]))
    assert sent.rows == [["1 mon"]]


@pytest.mark.parametrize(
    ("sql", "columns", "complaint"),
    [
        ("SELECT 1 AS a, 2 AS b", [Column("a", "int")], "type of 'b': give it in Extract.columns"),
        ("SELECT 1 AS a, 2 AS a", [Column("a", "int")], "column 2 needs a name of its own"),
        ("SELECT 1 AS a", [Column("b", "int")], "'b', which is not among the columns"),
        ("CREATE TABLE t (a)", [], "no result"),
    ],
)
def test_what_a_cursor_does_not_say(sent, sql, columns, complaint):
    with closing(sqlite3.connect(":memory:")) as connection, pytest.raises(PublishError, match=complaint):
        sent.publish_cursor(connection.execute(sql), Extract(table="t", columns=columns))
    assert sent.events == []


def test_type_codes_that_are_classes_or_names(sent):
    description = [
        ("id", int, None, 10, 10, 0, False),
        ("price", Decimal, None, 18, 18, 2, True),
        ("name", str, None, 20, 20, 0, True),
        ("at", datetime, None, 23, 23, 3, True),
        ("other", "Nullable(UInt8)", None, None, None, None, None),
    ]
    sent.publish_cursor(SimpleNamespace(description=description, fetchmany=lambda _: []), T)
    assert sent.dtypes == ["bigint", "decimal(18,2)", "nvarchar(20)", "datetime2(6)", "Nullable(UInt8)"]
    assert [column["nullable"] for column in sent.events[0]["schema"]] == [False, True, True, True, True]
