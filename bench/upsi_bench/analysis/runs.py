"""Tables made from cases instead of a definition: for records that no table asked for, and to plot any by phase."""

from collections.abc import Iterable, Sequence

from upsi_bench.base.sizes import format_size
from upsi_bench.model.case import Case
from upsi_bench.model.metrics import CLIENT_PHASES
from upsi_bench.tables.layout import unpublished_entry
from upsi_bench.tables.manifest import Cell, Heading, Row, Table
from upsi_bench.tables.spec import Spec

# A heading, with the phase, metric and unit under it.
RunColumn = tuple[Heading, str, str, str]

BY_PHASE: list[RunColumn] = [(Heading(group="Time [s]", label=phase), phase, "time", "s") for phase in CLIENT_PHASES]
EVERYTHING: list[RunColumn] = [
    (Heading(group="", label="Server setup [s]"), "server_setup", "time", "s"),
    *BY_PHASE,
    (Heading(group="Time [s]", label="total"), "total", "time", "s"),
    (Heading(group="Communication [KiB]", label="to client"), "total", "to_client", "KiB"),
    (Heading(group="Communication [KiB]", label="to server"), "total", "to_server", "KiB"),
]


def table_of_cases(name: str, title: str, cases: Iterable[Case], columns: Sequence[RunColumn]) -> Table:
    """One row for each distinct case."""
    rows, cells = [], list[Cell]()
    for case in {case.key: case for case in cases}.values():
        labels = [_describe(case), format_size(case.server_size), format_size(case.client_size), case.link]
        rows.append(Row(labels=labels, cells=list(range(len(cells), len(cells) + len(columns)))))
        fields = case.model_dump(include=set(Spec.model_fields)) | {"row": labels[0], "threads": _threads(case)}
        fields["load"] = case.load
        for _, phase, metric, unit in columns:
            spec = Spec().model_copy(update=fields | {"phase": phase, "metric": metric})
            entry = unpublished_entry(name, spec, unit)
            cells.append(Cell(entry=entry, case=case))
    return Table(
        name=name,
        title=title,
        row_headings=["Protocol", "Server set", "Contacts", "Link"],
        columns=[column[0] for column in columns],
        rows=rows,
        cells=cells,
    )


def _threads(case: Case) -> str:
    same = case.server_threads == case.client_threads
    return str(case.server_threads) if same else f"{case.server_threads}/{case.client_threads}"


def _describe(case: Case) -> str:
    """The protocol, and whatever else sets the case apart from the defaults."""
    chosen = case.model_dump(include={"filter", "lookup", "ot", "schedule", "seed"}, exclude_defaults=True)
    chosen |= case.settings | ({} if _threads(case) == "1" else {"threads": _threads(case)})
    words = [f"{key}={value}" for key, value in chosen.items()]
    return " ".join([case.protocol, *words, *(["padded"] if case.padded else [])])
