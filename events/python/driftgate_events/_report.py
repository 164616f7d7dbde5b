"""The shape of a report. A test holds it to drift-report.schema.json."""

from typing import Literal, NotRequired, TypedDict

Outcome = Literal["created", "applied", "held", "released", "recreated", "noted"]


class Origin(TypedDict):
    topic: str
    partition: int
    offset: int
    subject: NotRequired[str]
    schema_version: NotRequired[int]


Range = TypedDict("Range", {"from": int, "to": int})


class ColumnType(TypedDict):
    dtype: str
    nullable: bool


class Reader(TypedDict):
    name: str
    kind: str
    owner: NotRequired[str]


class Change(TypedDict):
    change_type: str
    column: NotRequired[str]
    breaking: bool
    risk_level: str
    source: NotRequired[ColumnType]
    target: NotRequired[ColumnType]
    reason: str
    wanted: NotRequired[str]
    readers: NotRequired[list[Reader]]
    readers_error: NotRequired[str]


class Action(TypedDict):
    table: str
    action: str
    reason: str


class Drift(TypedDict):
    tables_checked: int
    tables_drifted: int
    actions_taken: list[Action]


class DriftReport(TypedDict):
    """One decision about one table."""

    version: int
    id: str
    time: str
    pipeline: str
    labels: dict[str, str]
    table: str
    dialect: str
    outcome: Outcome
    cause: NotRequired[str]
    reason: NotRequired[str]
    refresh_required: bool
    origin: Origin
    skipped: NotRequired[Range]
    changes: list[Change]
    ddl: list[str]
    next_steps: list[str]
    next_step_effects: NotRequired[list[str]]
    drift: Drift
