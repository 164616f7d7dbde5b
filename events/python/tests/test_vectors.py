"""The cases that the Go client passes too."""

import json
import typing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from driftgate_events import Column, DriftReport, Extract, PublishError, _postgres
from driftgate_events._run import Run
from driftgate_events._subscriber import Selector

EVENTS = Path(__file__).parents[2]
VECTORS = json.loads((EVENTS / "testdata/vectors.json").read_bytes())
GIVEN = {
    "null": lambda _: None, "bool": json.loads, "integer": int, "decimal": Decimal, "float": float, "text": str, "broken text": lambda _: "\udcff",
    "bytes": bytes.fromhex, "uuid": UUID, "date": date.fromisoformat, "time": time.fromisoformat, "local": datetime.fromisoformat,
    "instant": datetime.fromisoformat, "mean time": datetime.fromisoformat, "microseconds": lambda text: timedelta(microseconds=int(text)),
}  # fmt: skip


def send(extract, rows, limit=10_000):
    messages = []
    run = Run(extract, extract.columns, limit, lambda key, value: messages.append((key.decode(), value.decode())))
    run.add(rows)
    run.finish()
    return messages


@pytest.mark.parametrize("case", VECTORS["values"], ids=lambda case: f"{case['dtype']} {case['text']}")
def test_values(case):
    value = _postgres.from_text(case["text"], case["dtype"]) if case["given"] == "postgres text" else GIVEN[case["given"]](case["text"])
    extract = Extract(table="t", columns=[Column("c", case["dtype"])])
    if "refused" in case:
        with pytest.raises(PublishError, match=f"row 0: column 'c': .*{case['refused']}") as error:
            send(extract, [[value]])
        assert "secret" not in str(error.value)
    else:
        assert f'"rows":[[{case["want"]}]]' in send(extract, [[value]])[0][1]


@pytest.mark.parametrize("case", VECTORS["runs"], ids=lambda case: case["name"])
def test_runs(case):
    event = case["event"]
    extract = Extract(
        **event["source"],
        **{name: event[name] for name in ("key", "labels", "state") if name in event},
        **event.get("artifact", {}),
        columns=[Column(**column) for column in event["schema"]],
        run_id=event["run"]["id"],
        full_refresh=event["run"].get("full_refresh", False),
    )
    if "refused" in case:
        with pytest.raises(PublishError, match=case["refused"]):
            send(extract, case["rows"], case["limit"])
    else:
        want = [(case["key"], json.dumps(message, ensure_ascii=False, separators=(",", ":"))) for message in case["messages"]]
        assert send(extract, case["rows"], case["limit"]) == want


@pytest.mark.parametrize("case", VECTORS["reports"]["subscriptions"], ids=str)
def test_reports(case):
    selector = Selector(**case["filter"])
    reports = [selector.next(record.encode()) for record in VECTORS["reports"]["records"]]
    assert " ".join(report["id"] for report in reports if report) == case["ids"]


def test_the_reports_type_is_its_schemas():
    schema = json.loads((EVENTS / "drift-report.schema.json").read_bytes())

    def compare(hint, node):
        node = schema["definitions"]["columnType"] if "$ref" in node else node
        if typing.is_typeddict(hint):
            assert (hint.__annotations__.keys(), hint.__required_keys__) == (node["properties"].keys(), set(node["required"]))
            for name, member in typing.get_type_hints(hint).items():
                compare(member, node["properties"][name])
        elif typing.get_origin(hint) is list:
            compare(typing.get_args(hint)[0], node["items"])
        elif typing.get_origin(hint) is typing.Literal:
            assert list(typing.get_args(hint)) == node["enum"]
        elif "type" in node:
            assert node["type"] == {str: "string", int: "integer", bool: "boolean"}.get(hint, "object")

    compare(DriftReport, schema)
