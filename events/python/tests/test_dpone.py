"""Against dpone's real classes."""

import gzip
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import psycopg
import pytest
from driftgate_events import Extract, PublishError

if sys.version_info >= (3, 13):
    pytest.skip("dpone needs an earlier Python", allow_module_level=True)

from dpone.runtime.file_artifacts import FileExportArtifact, PartitionedFileExportArtifact
from dpone.runtime.in_memory_rows import InMemoryRowsArtifact
from dpone.runtime.internal_query_artifact import InternalQueryArtifact
from dpone.runtime.sources.extract_result import ExtractResult
from dpone.runtime.streaming_rows import StreamingRowsArtifact
from dpone.type_system.source_sink.provenance import SourceColumnProvenance, SourceRelationDialect

T = Extract(table="t")
SCHEMA = [("id", "bigint"), ("price", "numeric(18,2)")]


def test_rows_in_memory(sent):
    @dataclass
    class State:
        at: datetime

    result = ExtractResult(
        InMemoryRowsArtifact([{"price": Decimal("1.10"), "id": 1}, {"id": 2}]),
        SCHEMA,
        state=State(datetime(2026, 3, 1, tzinfo=UTC)),
        force_full_refresh=True,
        relation_dialect=SourceRelationDialect.MYSQL,
        relation_metadata=[SourceColumnProvenance("id", "bigint", nullable=False)],
    )
    assert sent.publish_dpone(result, T) == 2
    (event,) = sent.events
    assert (event["source"]["system"], event["state"], event["run"]["full_refresh"]) == ("mysql", {"at": "2026-03-01T00:00:00Z"}, True)
    assert [column["nullable"] for column in event["schema"]] == [False, True]
    assert sent.rows == [[1, "1.10"], [2, None]]


def test_nothing_new_sends_nothing(sent):
    assert (sent.publish_dpone(ExtractResult(InMemoryRowsArtifact([]), []), T), sent.events) == (0, [])


def test_a_stream_commits_only_once_all_is_sent(sent):
    ends = []

    def publish(last):
        rows = iter([*({"id": i} for i in range(500)), last])
        artifact = StreamingRowsArtifact(rows, batch_size=100, on_success=lambda: ends.append(len(sent.rows)), on_abort=lambda: ends.append("abort"))
        sent.events.clear()
        sent.publish_dpone(ExtractResult(artifact, SCHEMA), T)

    publish({"id": 500})
    with pytest.raises(PublishError, match="row 500 has 'stray'"):
        publish({"stray": 1})
    assert ends == [501, "abort"]
    assert {event["run"]["last"] for event in sent.events} == {False}


def test_exports_of_postgres(postgres, sent, tmp_path):
    schema = [("none", "text"), ("empty", "text"), ("odd", "text"), ("raw", "bytea"), ("list", "numeric[]"), ("doc", "jsonb"), ("last", "text")]
    names = [name for name, _ in schema]
    select = """SELECT NULL, '', E'a,"b"\\r\\n\\nü', '\\x00ff'::bytea, '{1.10,NULL}'::numeric[], '{"n": 1.10}'::jsonb, NULL FROM generate_series(1, 2)"""
    with psycopg.connect(postgres) as connection, connection.cursor().copy(f"COPY ({select}) TO STDOUT WITH (FORMAT CSV, FORCE_QUOTE *)") as copy:
        data = b"".join(copy)
    (tmp_path / "a").write_bytes(data)
    (tmp_path / "b").write_bytes(gzip.compress(data))
    files = [FileExportArtifact(str(tmp_path / "a"), names), FileExportArtifact(str(tmp_path / "b"), names, compressed=True)]
    result = ExtractResult(PartitionedFileExportArtifact(files, names, max_workers=2), schema, relation_dialect=SourceRelationDialect.POSTGRES)
    assert sent.publish_dpone(result, T) == 4
    assert sent.rows == [[None, "", 'a,"b"\r\n\nü', "AP8=", ["1.10", None], {"n": "#1.10"}, None]] * 4
    assert list(tmp_path.iterdir()) == []


def test_artifacts_that_cannot_be_read(sent, tmp_path):
    (tmp_path / "a").write_text("1\t2\n")
    for artifact in FileExportArtifact(str(tmp_path / "a"), ["id", "price"], format="mssql-delimited"), InternalQueryArtifact("SELECT 1"):
        with pytest.raises(PublishError, match="publish_cursor"):
            sent.publish_dpone(ExtractResult(artifact, SCHEMA), Extract(table="t", system="postgres"))
    assert sent.events == []
