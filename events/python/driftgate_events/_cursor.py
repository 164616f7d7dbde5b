"""Columns and rows from a DB-API cursor. The standard leaves type codes to each driver."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Protocol
from uuid import UUID

from . import _postgres
from ._extract import Column, Extract, PublishError
from ._run import Row

_FETCH = 1000

# These names mean the same in every system.
_CLASSES = {
    bool: "boolean", int: "bigint", float: "double precision", str: "nvarchar", bytes: "varbinary", bytearray: "varbinary",
    Decimal: "decimal", date: "date", time: "time(6)", datetime: "datetime2(6)", UUID: "uuid",
}  # fmt: skip


class Cursor(Protocol):
    """What is used of a DB-API cursor."""

    @property
    def description(self) -> Any: ...

    def fetchmany(self, size: int, /) -> Any: ...


@contextmanager
def read(cursor: Cursor, extract: Extract) -> Iterator[tuple[Extract, list[Column], Iterator[Row]]]:
    """Gives the extract, with its system if the driver settles that, and the cursor's columns and rows."""
    drivers = {cls.__module__.partition(".")[0] for cls in type(cursor).__mro__}
    if not drivers & {"psycopg", "psycopg2"}:
        first = cursor.fetchmany(_FETCH) if cursor.description else []
        yield extract, [Column(entry[0], _dtype(entry), _nullable(entry)) for entry in _description(cursor)], _rows(cursor, first)
        return
    extract = replace(extract, system=extract.system or "postgres")
    # Only these let a result that is already there be read as text.
    as_text = "psycopg" in drivers and _postgres.can_reload(cursor, sys.modules["psycopg"].__version__)
    with _postgres.text_loaders(cursor, as_text):
        first = cursor.fetchmany(_FETCH) if cursor.description or getattr(cursor, "name", None) else []  # a named cursor is described only then
        declared = {column.name for column in extract.columns}
        columns = [Column(entry.name, "" if entry.name in declared else _postgres.dtype(entry, as_text)) for entry in _description(cursor)]
        yield extract, columns, _rows(cursor, first)


def _description(cursor: Cursor) -> Any:
    if not cursor.description:
        raise PublishError("the cursor has no result: execute a query first")
    return cursor.description


def _rows(cursor: Cursor, rows: Any) -> Iterator[Row]:
    while rows:
        yield from rows
        rows = cursor.fetchmany(_FETCH)


def _nullable(entry: Any) -> bool:
    return entry[6] is None or bool(entry[6])


def _dtype(entry: Any) -> str:
    """Empty where the driver does not say, or gives a number of its own."""
    _, code, _, length, precision, scale, _ = entry
    if code is None or isinstance(code, int):
        return ""
    name = _CLASSES.get(code, "") if isinstance(code, type) else str(code)
    if name.lower() in ("decimal", "numeric") and precision:
        return f"{name}({precision},{scale or 0})"
    if code in (datetime, time) and (scale or 0) > 6:  # the driver has cut it to microseconds
        return ""
    if code in (str, bytes, bytearray) and 0 < (length or 0) < 2**29:
        return f"{name}({length})"
    return name
