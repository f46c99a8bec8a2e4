"""One table from those of several clients: side by side for the page, or one under the other for print."""

from collections.abc import Sequence
from dataclasses import dataclass

from upsi_bench.analysis.findings import Filled
from upsi_bench.analysis.values import Value
from upsi_bench.tables.manifest import Heading, Row


@dataclass(frozen=True)
class Joined(Filled):
    """The tables of several clients as one."""

    by_client: Sequence[Filled] = ()


def side_by_side(by_client: Sequence[Filled]) -> Filled:
    """Each column that depends on the client, or in which the clients differ, becomes one for each."""
    if len(by_client) == 1:
        return by_client[0]
    table = by_client[0].table
    columns, picks = [], []
    for index, column in enumerate(table.columns):
        if _is_common(by_client, [at for row in table.rows if (at := row.cells[index]) is not None]):
            columns.append(column)
            picks.append((index, 0))
            continue
        for number, filled in enumerate(by_client):
            columns.append(Heading(group=f"{column.group} {column.label}".strip(), label=filled.client.label))
            picks.append((index, number))
    rows = [
        Row(labels=row.labels, cells=[_moved(row.cells[index], number, by_client) for index, number in picks])
        for row in table.rows
    ]
    return _joined(by_client, columns=columns, rows=rows)


def stacked(by_client: Sequence[Filled]) -> Filled:
    """All rows for the first client, then all for the next."""
    if len(by_client) == 1:
        return by_client[0]
    rows = [
        Row(labels=[filled.client.label, *row.labels], cells=[_moved(at, number, by_client) for at in row.cells])
        for number, filled in enumerate(by_client)
        for row in filled.table.rows
    ]
    return _joined(by_client, row_headings=["Client", *by_client[0].table.row_headings], rows=rows)


def _is_common(by_client: Sequence[Filled], positions: Sequence[int]) -> bool:
    def shown(filled: Filled) -> list[object]:
        return [(value.status, value.ours and value.ours.mean, value.flags) for value in _at(filled, positions)]

    depends = any(value.cell.depends_on_client for value in _at(by_client[0], positions))
    return not depends and all(shown(filled) == shown(by_client[0]) for filled in by_client)


def _at(filled: Filled, positions: Sequence[int]) -> list[Value]:
    return [filled.values[at] for at in positions]


def _moved(position: int | None, number: int, by_client: Sequence[Filled]) -> int | None:
    """Where a cell of the numbered client stands once the values of all are in one list."""
    return None if position is None else position + number * len(by_client[0].values)


def _joined(by_client: Sequence[Filled], **changes: object) -> Filled:
    values = [value for filled in by_client for value in filled.values]
    table = by_client[0].table.model_copy(update=changes | {"cells": [value.cell for value in values]})
    return Joined(table, values, by_client=by_client)
