from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from driftgate_events import Extract, PublishError

NS = pa.timestamp("ns")


@pytest.mark.parametrize(
    ("arrow", "value", "dtype", "want"),
    [
        (pa.uint64(), 2**64 - 1, "uint64", 2**64 - 1),
        (pa.float32(), 0.5, "real", "#0.5"),
        (pa.decimal256(50, 10), Decimal("1" * 40 + ".0000000001"), "decimal(50,10)", "1" * 40 + ".0000000001"),
        (pa.decimal128(3, -2), Decimal(1200), "decimal(5,0)", "1200"),
        (NS, -1, "timestamp(9)", "1969-12-31T23:59:59.999999999"),
        (pa.timestamp("ms", "Asia/Kathmandu"), 1772338500120, "timestamptz(3)", "2026-03-01T10:00:00.12+05:45"),
        (pa.time64("ns"), 1, "time(9)", "00:00:00.000000001"),
        (pa.duration("s"), -90000, "interval(0)", "-25:00:00"),
        (pa.month_day_nano_interval(), (1, -2, 3), "interval(9)", "1 mons -2 days 00:00:00.000000003"),
        (pa.date64(), 0, "date", "1970-01-01"),
        (pa.binary(2), b"\0\xff", "bytes(2)", "AP8="),
        (pa.uuid(), UUID(int=1).bytes, "uuid", str(UUID(int=1))),
        (pa.json_(), "[1.10]", "json", ["#1.10"]),
        (pa.dictionary(pa.int8(), pa.string()), "a", "text", "a"),
        (pa.large_list(NS), [1, None], "array<timestamp(9)>", ["1970-01-01T00:00:00.000000001", None]),
        (pa.map_(pa.int32(), pa.string()), [(1, "a")], "map<integer, text>", {"1": "a"}),
        (pa.struct({"a b": NS, "n": pa.int8()}), {"a b": 0}, 'struct<"a b" timestamp(9), "n" tinyint>', {"a b": "1970-01-01T00:00:00", "n": None}),
    ],
    ids=str,
)
def test_types(sent, arrow, value, dtype, want):
    sent.publish_arrow(pa.table({"c": pa.array([value, None], arrow)}), Extract(table="t", system="mssql"))
    assert (sent.events[0]["source"]["system"], sent.dtypes, sent.rows) == ("api", [dtype], [[want], [None]])


def test_a_reader_is_sent_as_it_is_read(sent):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])

    def batches():
        yield pa.record_batch([range(2500)], schema)
        assert sent.events
        yield pa.record_batch([[2500]], schema)

    assert sent.publish_arrow(pa.RecordBatchReader.from_batches(schema, batches()), Extract(table="t")) == 2501
    assert sent.rows == [[i] for i in range(2501)]
    assert sent.events[0]["schema"][0]["nullable"] is False


@pytest.mark.parametrize(
    ("array", "complaint"),
    [
        (pa.nulls(1), "type of 'c'"),
        (pa.array([2**40], pa.timestamp("s")), "outside the years"),
        (pa.array([[("k", 1), ("k", 2)]], pa.map_(pa.string(), pa.int8())), "same key twice"),
    ],
)
def test_refusals(sent, array, complaint):
    with pytest.raises(PublishError, match=complaint):
        sent.publish_arrow(pa.table({"c": array}), Extract(table="t"))
