"""Python's values as JSON text, exactly. Whether one fits its column is the pipeline's to judge."""

import base64
import dataclasses
import json
import math
import numbers
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Any, NoReturn
from uuid import UUID

from ._extract import PublishError

NANOS = 10**9

_quote: Callable[[str], str] = json.JSONEncoder(ensure_ascii=False).encode


class Document(str):
    """JSON text that is known to be valid, and is sent as it is."""


def encoder(dtype: str) -> Callable[[object], str]:
    """How a column's values are written. In a JSON column, a string is JSON text."""
    return _document if re.fullmatch(r"\s*jsonb?\s*", dtype, re.IGNORECASE) else encode


def _document(value: object) -> str:
    if isinstance(value, Document) or not isinstance(value, str):
        return encode(value, in_document=True)

    def refuse(_: str) -> NoReturn:
        raise ValueError

    try:
        json.loads(value, parse_int=str, parse_constant=refuse)
    except ValueError:
        raise PublishError("the text is not JSON: declare the column as text") from None
    return value


def encode(value: object, in_document: bool = False) -> str:
    """Inside a JSON document a decimal is a number, since no type will say that it is one."""
    match value:
        case None:
            return "null"
        case Document():
            return value
        case str():
            return _quote(value)
        case bool():
            return "true" if value else "false"
        case int() | numbers.Integral():
            return str(int(value))
        case float():
            return float.__repr__(value) if math.isfinite(value) else f'"{json.dumps(value)}"'
        case Decimal():
            text = "NaN" if value.is_nan() else format(value, "f")
            return text if in_document and value.is_finite() else f'"{text}"'
        case bytes() | bytearray() | memoryview():
            return f'"{base64.b64encode(value).decode()}"'
        case datetime():
            return _quote(moment_text(value, value.microsecond * 1000 + getattr(value, "nanosecond", 0)))
        case date():
            return _quote(value.isoformat())
        case time():
            whole = value.replace(microsecond=0).isoformat()
            return _quote(whole[:8] + _fraction(value.microsecond * 1000) + whole[8:])
        case timedelta():
            micros = timedelta.__floordiv__(value, timedelta(microseconds=1))
            return _quote(span_text(micros * 1000 + getattr(value, "nanoseconds", 0)))
        case UUID() | IPv4Address() | IPv6Address() | IPv4Network() | IPv6Network():
            return _quote(str(value))
        case Enum():
            return encode(value.value, in_document)
        case Mapping():
            return "{" + ",".join(f"{_name(key)}:{encode(item, in_document)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ",".join(encode(item, in_document) for item in value) + "]"
    if dataclasses.is_dataclass(value):
        return encode({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, in_document)
    raise PublishError(f"a {type(value).__name__} cannot be written exactly: convert it, or cast the column in the query")


def _name(key: Any) -> str:
    text = encode(key)
    return text if text.startswith('"') else _quote(text)


def _fraction(nanos: int) -> str:
    return f".{nanos:09d}".rstrip("0") if nanos else ""


def moment_text(moment: datetime, nanos: int) -> str:
    """`nanos` takes the place of the moment's own fraction of a second."""
    offset = moment.utcoffset()
    if offset is not None and offset % timedelta(minutes=1):  # local mean time, whose seconds an offset cannot spell
        moment = moment.astimezone(UTC)
    whole = datetime.isoformat(moment, timespec="seconds")
    return whole[:19] + _fraction(nanos) + whole[19:].replace("+00:00", "Z")


def span_text(nanos: int) -> str:
    """A form that is both an interval and, under a day, a time."""
    seconds, fraction = divmod(abs(nanos), NANOS)
    return f"{'-' if nanos < 0 else ''}{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{_fraction(fraction)}"
