"""What a producer says about its rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


class PublishError(Exception):
    """An extract was not sent whole. The message quotes no value."""


@dataclass(frozen=True)
class Column:
    """One column. `default` is a literal, never SQL, and `aliases` are former names."""

    name: str
    dtype: str
    nullable: bool = True
    default: object = None
    aliases: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Extract:
    """All of an extract but its rows."""

    table: str
    schema: str = ""
    system: str = ""
    """Whose type names the columns have: postgres, mssql, mysql, clickhouse, bigquery or api."""
    columns: Sequence[Column] = ()
    """Each takes the place of what the rows' source says of that column."""
    key: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    deletes: Iterable[Mapping[str, object]] = ()
    """Keys to delete, after the rows."""
    state: object = None
    """The producer's own. It goes with the last part, and is stored when that is."""
    run_id: str = ""
    """A new one, if empty. Under the same id, a part that has loaded is passed over."""
    full_refresh: bool = False

    def __post_init__(self) -> None:
        if not self.table:
            raise PublishError("an extract needs the name of its source table")
        if isinstance(self.key, str):
            raise PublishError(f"the key is a list of names: write key=[{self.key!r}]")

    def _over(self, described: Sequence[Column]) -> list[Column]:
        """The columns that a source describes, with those declared here in their places."""
        declared = {column.name: column for column in self.columns}
        columns: dict[str, Column] = {}
        for number, column in enumerate(described, 1):
            if not column.name or column.name in columns:
                raise PublishError(f"column {number} needs a name of its own: give it one with AS")
            columns[column.name] = declared.get(column.name, column)
        for name in [*declared, *self.key]:
            if name not in columns:
                raise PublishError(f"the extract names '{name}', which is not among the columns")
        if unknown := [f"'{column.name}'" for column in columns.values() if not column.dtype]:
            raise PublishError(f"the source does not say the exact type of {', '.join(unknown)}: give it in Extract.columns")
        if not columns:
            raise PublishError("an extract needs at least one column")
        return list(columns.values())
