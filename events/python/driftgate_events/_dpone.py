"""Rows from dpone's ExtractResult. Its artifacts give them up only to a sink's staging manager, so this plays one."""

import gzip
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from . import _postgres
from ._extract import Column, Extract, PublishError
from ._run import Row, Run


def publish(result: Any, extract: Extract, start: Callable[[Extract, Sequence[Column]], Run]) -> int:
    """Ends the artifact as dpone's own loader does, so that its source commits only what Kafka has."""
    from dpone.runtime.extraction_lifecycle import ArtifactTerminalOutcome

    outcome = ArtifactTerminalOutcome.ABORT
    try:
        count = _send(result, extract, start)
        outcome = ArtifactTerminalOutcome.SUCCESS
    finally:
        if hasattr(result.artifact, "terminate"):
            result.artifact.terminate(outcome)
        else:
            result.artifact.cleanup()
    return count


def _send(result: Any, extract: Extract, start: Callable[[Extract, Sequence[Column]], Run]) -> int:
    if not result.schema and not extract.columns and result.artifact.estimated_rows == 0:
        return 0  # how its API sources say that there is nothing new
    if result.snapshot_envelope is not None:
        raise PublishError("a key snapshot has deletes that only dpone's own sinks can work out: extract without one")
    dialect = "mssql" if result.target_projection else str(result.relation_dialect or "")
    extract = replace(
        extract,
        system=extract.system or dialect,
        state=result.state if extract.state is None else extract.state,
        full_refresh=extract.full_refresh or result.force_full_refresh,
    )
    required = {column.name for column in result.relation_metadata or () if column.nullable is False}
    columns = [Column(name, dtype, name not in required) for name, dtype in result.schema] or extract.columns
    run = start(extract, columns)
    result.artifact.materialize(_Staging(run, extract.system, dict(result.schema)), None, result.schema)
    return run.finish()


class _Staging:
    def __init__(self, run: Run, system: str, dtypes: dict[str, str]) -> None:
        self._run, self._system, self._dtypes = run, system, dtypes
        self._lock = threading.Lock()  # the partitions of an export load in threads

    def create(self, _config: object, schema: Sequence[tuple[str, str]]) -> object:
        from dpone.runtime.artifact_models import StagingTableArtifact

        staging: Any = self
        return StagingTableArtifact(schema="driftgate", table="kafka", columns=[name for name, _ in schema], staging_manager=staging)

    def drop(self, _handle: object) -> None:
        """Nothing is staged."""

    def insert_rows(self, _handle: object, rows: Iterable[Row]) -> int:
        with self._lock:
            return self._run.add(rows)

    def load_from_file(self, handle: object, export: Any) -> int:
        if self._system != "postgres" or export.format != "csv" or export.bulk_text_codec is not None:
            raise PublishError("of dpone's exports, only PostgreSQL's plain CSV can be read: set export_format to csv, or use publish_cursor")
        with (gzip.open if export.compressed else open)(export.file_path, "rt", encoding="utf-8", newline="") as lines:
            records = _csv_records(lines)
            if export.has_header:
                next(records, None)
            return self.insert_rows(handle, (self._row(export.columns, record) for record in records))

    def _row(self, names: Sequence[str], record: list[str | None]) -> Row:
        if len(record) != len(names):
            raise PublishError(f"a line of the export has {len(record)} values for {len(names)} columns")
        return {name: _postgres.from_text(text, self._dtypes.get(name, "")) for name, text in zip(names, record, strict=True)}

    def insert_from_query(self, *_: object) -> int:
        raise PublishError("this artifact's rows stay in a database or a bucket: read them there, and use publish_cursor or publish_arrow")

    load_from_gcs_artifact = insert_from_query


_FIELD = re.compile(r',(?:"([^"]*(?:""[^"]*)*)"|([^,]*))')


def _csv_records(lines: Iterable[str]) -> Iterator[list[str | None]]:
    """The csv module cannot tell NULL, which is nothing, from an empty string, which is quoted."""
    record: list[str] = []
    quotes = 0
    for line in lines:
        record.append(line)
        quotes += line.count('"')
        if quotes % 2 == 0:
            fields = _FIELD.finditer("," + "".join(record).rstrip("\r\n"))
            yield [field[2] or None if field[1] is None else field[1].replace('""', '"') for field in fields]
            record = []
    if record:
        raise PublishError("the export ends inside a value: extract it again")
