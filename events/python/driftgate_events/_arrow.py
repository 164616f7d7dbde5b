"""Columns and rows from Arrow. Only this module needs pyarrow."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from ._extract import Column, PublishError
from ._run import Row
from ._values import NANOS, Document, encoder, moment_text, span_text

_CHUNK = 1000
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_PLAIN = {
    "bool": "boolean", "int8": "tinyint", "int16": "smallint", "int32": "integer", "int64": "bigint",
    "uint8": "uint8", "uint16": "uint16", "uint32": "uint32", "uint64": "uint64", "halffloat": "real", "float": "real", "double": "double",
    "string": "text", "large_string": "text", "string_view": "text", "binary": "bytes", "large_binary": "bytes", "binary_view": "bytes",
    "date32[day]": "date", "date64[ms]": "date", "month_day_nano_interval": "interval(9)",
    "extension<arrow.uuid>": "uuid", "extension<arrow.json>": "json",
}  # fmt: skip


def read(data: Any) -> tuple[list[Column], Iterator[Row]]:
    """Takes whatever offers Arrow's stream interface."""
    batches = pa.RecordBatchReader.from_stream(data)
    return [Column(field.name, _dtype(field.type), field.nullable) for field in batches.schema], _rows(batches)


def _is_list(t: Any) -> bool:
    kinds = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list, pa.types.is_list_view, pa.types.is_large_list_view
    return any(kind(t) for kind in kinds)


def _dtype(t: Any) -> str:
    """Empty where no type is the same, as for a column of nothing but nulls."""
    if pa.types.is_dictionary(t):
        return _dtype(t.value_type)
    if pa.types.is_decimal(t):
        return f"decimal({max(t.precision, t.scale, t.precision - t.scale)},{max(t.scale, 0)})"
    if pa.types.is_fixed_size_binary(t):
        return f"bytes({t.byte_width})"
    if pa.types.is_timestamp(t):
        return f"timestamp{'tz' if t.tz else ''}({_DIGITS[t.unit]})"
    if pa.types.is_time(t) or pa.types.is_duration(t):
        return f"{'time' if pa.types.is_time(t) else 'interval'}({_DIGITS[t.unit]})"
    if pa.types.is_map(t):
        kind, parts = "map", [("", _dtype(t.key_type)), ("", _dtype(t.item_type))]
    elif _is_list(t):
        kind, parts = "array", [("", _dtype(t.value_type))]
    elif pa.types.is_struct(t):
        kind, parts = "struct", [(f"`{field.name}` " if '"' in field.name else f'"{field.name}" ', _dtype(field.type)) for field in t]
    else:
        return _PLAIN.get(str(t), "")
    return f"{kind}<{', '.join(name + dtype for name, dtype in parts)}>" if parts and all(dtype for _, dtype in parts) else ""


def _rows(batches: Any) -> Iterator[Row]:
    readers = [_reader(field.type) for field in batches.schema]
    for batch in batches:
        for start in range(0, batch.num_rows, _CHUNK):
            columns = []
            for name, values, reader in zip(batch.schema.names, batch.slice(start, _CHUNK).columns, readers, strict=True):
                try:
                    columns.append([_value(reader, scalar) for scalar in values] if reader else values.to_pylist())
                except OverflowError:
                    raise PublishError(f"column '{name}' has a date outside the years 1 to 9999") from None
            yield from zip(*columns, strict=True)


Reader = Callable[[Any], object] | None


def _value(reader: Reader, scalar: Any) -> object:
    return reader(scalar) if reader and scalar.is_valid else scalar.as_py()


def _reader(t: Any) -> Reader:
    """None where pyarrow's own conversion is exact. It drops nanoseconds, and makes a map a list."""
    if pa.types.is_timestamp(t):
        return _moments(t)
    if pa.types.is_time(t) or pa.types.is_duration(t):
        return lambda scalar: span_text(scalar.value * 10 ** (9 - _DIGITS[t.unit]))
    if _dtype(t) == "json":
        document = encoder("json")
        return lambda scalar: Document(document(scalar.as_py()))
    if pa.types.is_interval(t):
        return lambda scalar: f"{scalar.value.months} mons {scalar.value.days} days {span_text(scalar.value.nanoseconds)}"
    if pa.types.is_map(t):
        key, item = _reader(t.key_type), _reader(t.item_type)
        return lambda scalar: _unique({_value(key, pair[0]): _value(item, pair[1]) for pair in scalar.values}, len(scalar))
    if pa.types.is_dictionary(t) and (entry := _reader(t.value_type)):
        return lambda scalar: _value(entry, scalar.value)
    if _is_list(t) and (element := _reader(t.value_type)):
        return lambda scalar: [_value(element, each) for each in scalar.values]
    if pa.types.is_struct(t) and any((fields := {field.name: _reader(field.type) for field in t}).values()):
        return lambda scalar: {name: _value(reader, scalar[name]) for name, reader in fields.items()}
    return None


def _unique(entries: dict[object, object], count: int) -> dict[object, object]:
    if len(entries) != count:
        raise PublishError("a map has the same key twice: make it a list of structs")
    return entries


def _moments(t: Any) -> Reader:
    zone = pa.scalar(0, pa.timestamp("s", t.tz)).as_py().tzinfo
    epoch = datetime(1970, 1, 1, tzinfo=UTC if zone else None)

    def read_moment(scalar: Any) -> str:
        seconds, nanos = divmod(scalar.value * 10 ** (9 - _DIGITS[t.unit]), NANOS)
        moment = epoch + timedelta(seconds=seconds)
        return moment_text(moment.astimezone(zone) if zone else moment, nanos)

    return read_moment
