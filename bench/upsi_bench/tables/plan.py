"""A plan: some tables as a manifest, and the work that fills them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.models import load_toml
from upsi_bench.base.terminal import say
from upsi_bench.model.case import Case, Scale, Task
from upsi_bench.model.component import (
    WEIGHT_OF_A_CLAIM,
    WEIGHT_OF_A_TARGET,
    WEIGHT_UNPUBLISHED,
    Budgeted,
    Dependencies,
    Need,
    Work,
)
from upsi_bench.model.effort import Effort
from upsi_bench.model.metrics import METRICS
from upsi_bench.parties.catalogue import Catalogue
from upsi_bench.tables import catalogue
from upsi_bench.tables.added_rows import with_rows
from upsi_bench.tables.checks import checks_of
from upsi_bench.tables.components import dependencies_of
from upsi_bench.tables.consistency import check_table
from upsi_bench.tables.definition import Definition, PaperDefinition
from upsi_bench.tables.layout import lay_out
from upsi_bench.tables.manifest import VERSION, Cell, Claim, Manifest, Paper, Table, load_manifest, save_manifest
from upsi_bench.tables.published import FILE_NAME, Entry, published
from upsi_bench.tables.recipes import Policy
from upsi_bench.tables.versus import Versus, VersusRow

MAX_SWEEP_CASES = 500
# A slow case gets no more first samples than these, unless the user names a number.
_FEW_SAMPLES = 3
# A case gets one sample if that takes longer than both: so many seconds, and this share of the budget.
_SINGLE_SAMPLE_SECONDS, _SINGLE_SAMPLE_SHARE = 15, 1 / 600
_SCALES_WITH_PRIORITY = ("long", "full")
_MOST_LISTED = 5


@dataclass(frozen=True)
class Preset:
    repeat: int
    budget_seconds: float
    precision: float | None
    # The least share of the budget that some of the tables get.
    least_share: float = 1 / 15


# The budgets are for the four papers, which have about so many cells.
_CELLS_OF_THE_PAPERS = 1200
PRESETS: dict[Scale, Preset] = {
    "smoke": Preset(1, 0, None),
    "quick": Preset(3, 17 * 60, 0.1),
    "long": Preset(5, 149 * 60, 0.05),
    "full": Preset(10, 24 * 3600, 0.02, least_share=1),
}


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    work: Work
    # A comparison is stored as this, from which its manifest follows.
    versus: Versus | None = None

    def cases_by_cell(self) -> list[set[str]]:
        """The keys of the cases behind each cell of the figures and the claims."""
        figures = [cell for table in self.manifest.figures.values() for cell in table.cells]
        return [{case.key for case in cell.cases} for cell in [*figures, *_of_claims(self.manifest)]]

    def save(self, out: Path) -> None:
        """Adds these tables to the folder's manifest. Refuses a folder of another scale."""
        if self.versus:
            self.versus.save(out)
            return
        earlier = load_manifest(out)
        if earlier and earlier.scale != self.manifest.scale:
            raise UsageError(
                f"{out} holds results of the {earlier.scale} scale: "
                f"choose another folder for the {self.manifest.scale} scale"
            )
        save_manifest(out, earlier.joined(self.manifest) if earlier else self.manifest)


def plan_reproduction(
    names: Sequence[str], scale: Scale, effort: Effort, parts: Catalogue, added: Sequence[VersusRow] = ()
) -> Plan:
    """For papers (kales19), tables (kales19/t3) and a user's folders; for the four papers, given no name."""
    manifest, takers, repeat = Manifest(version=VERSION, scale=scale), 0, effort.repeat
    for source in (sources := catalogue.select(names)):
        key, paper = catalogue.paper_of(source.name), load_toml(source.paper_path, PaperDefinition)
        policy = Policy(_declare(parts), paper.recipes, paper.authors_settings, has_byte_formulas=source.is_built_in)
        definition = paper.completed(load_toml(source.path, Definition))
        if added and (extended := with_rows(definition, added)):
            definition, takers = extended, takers + 1
        elif added and source.is_named:
            raise UsageError(f"--add does not apply to {source.name}: its rows are not protocols")
        manifest.tables[source.name] = _lay_out(source.path, source.name, definition, policy, source.published)
        if key not in manifest.papers:
            manifest.papers[key] = _described(paper)
            for stem, figure in paper.figures.items():
                drawn = _lay_out(source.paper_path, f"{key}/{stem}", paper.completed(figure), policy, source.published)
                manifest.figures[drawn.name] = drawn
    _warn_of_unused_figures(sources, manifest)
    if added and not takers:
        raise UsageError("--add applies to none of these tables: their rows are not protocols")

    preset = PRESETS[scale]
    share = min(max(sum(1 for _ in manifest.cells()) / _CELLS_OF_THE_PAPERS, preset.least_share), 1)
    effort = Effort(
        repeat, effort.budget_seconds or preset.budget_seconds * share, effort.precision or preset.precision
    )
    return Plan(manifest, _work(manifest, manifest.cells(), effort, preset.repeat, parts))


def _warn_of_unused_figures(sources: Sequence[catalogue.Source], manifest: Manifest) -> None:
    """A typing error in a user's published.csv would otherwise drop a cell, or a whole row, without a word."""
    used = {cell.entry for table in manifest.tables.values() for cell in table.cells}
    unused = {
        entry.summary(): None
        for source in sources
        if not source.is_built_in
        for entry in source.published
        if entry not in used and (entry.table == source.name or not source.is_named)
    }
    if unused:
        some = "; ".join([*list(unused)[:_MOST_LISTED], *["..."] * (len(unused) > _MOST_LISTED)])
        say(f"Warning: no cell fits {len(unused)} of the figures in {FILE_NAME}: {some}.")


def plan_sweep(path: Path, scale: Scale, effort: Effort, parts: Catalogue) -> Plan:
    """For a user's own grid. Without a budget its sizes are run as given, except at the smoke scale."""
    name, definition = "sweep/" + re.sub(r"[^\w.-]+", "-", path.stem), load_toml(path, Definition)
    policy = Policy(_declare(parts) if effort.budget_seconds else None, cut_sizes=scale == "smoke")
    manifest = Manifest(version=VERSION, scale=scale, tables={name: _lay_out(path, name, definition, policy)})
    if (count := len({cell.case.key for cell in _read(manifest.cells()) if cell.case})) > MAX_SWEEP_CASES:
        raise UsageError(f"{path}: rows: the grid has {count} cases, and the most is {MAX_SWEEP_CASES}")
    if scale != "smoke":
        effort = replace(effort, repeat=effort.repeat or definition.repeat)
    usual = _FEW_SAMPLES if scale == "long" else PRESETS[scale].repeat
    return Plan(manifest, _work(manifest, manifest.cells(), effort, usual, parts))


def plan_comparison(versus: Versus, effort: Effort, usual_repeat: int, parts: Catalogue) -> Plan:
    if effort.budget_seconds:
        cases = [versus.case(row, versus.sizes[0], "none") for row in versus.rows]
        versus.declared = [dependencies_of(case, parts, versus.links) for case in cases]
    manifest = versus.manifest()
    work = _work(manifest, filter(versus.is_shown, manifest.cells()), effort, usual_repeat, parts)
    versus.expected_bytes = manifest.expected_bytes
    return Plan(manifest, work, versus)


def with_current_claims(manifest: Manifest) -> Manifest:
    """The manifest with today's claims and descriptions of the papers, over the cases that it stores.

    A claim is our reading of a paper and no measurement, so a correction to one must reach older folders too.
    Sweeps, and tables that no longer have a definition, keep their stored claims.
    """
    papers, paths = catalogue.papers(), catalogue.table_paths()
    tables = dict(manifest.tables)
    for name in tables.keys() & paths.keys():
        paper = papers[catalogue.paper_of(name)]
        definition = paper.completed(load_toml(paths[name], Definition))
        claims = []
        if definition.claims or definition.targets:
            policy = Policy(None, paper.recipes, paper.authors_settings)
            claims = _lay_out(paths[name], name, definition, policy, published(), tables[name].cells).claims
        # A row that the table gained later has no runs in this folder.
        stored = {case.key for cell in tables[name].cells for case in cell.cases}
        claims = [each for each in claims if not each.is_target or {case.key for case in each.cells[0].cases} <= stored]
        tables[name] = tables[name].model_copy(update={"claims": claims, "conditions": definition.conditions})
    described = {key: _described(papers[key]) for key in manifest.papers.keys() & papers.keys()}
    return manifest.model_copy(update={"tables": tables, "papers": manifest.papers | described})


def _work(manifest: Manifest, cells: Iterable[Cell], effort: Effort, usual_repeat: int, parts: Catalogue) -> Work:
    """With a budget, the manifest gains its checks and the bytes that the parties expect."""
    cells, repeat = list(_read(cells)), effort.repeat or usual_repeat
    if effort.budget_seconds is None:
        if effort.precision:
            return Budgeted([_need(cell) for cell in cells], {}, math.inf, repeat, repeat, effort.precision)
        tasks: dict[str, Task] = {}
        for cell in cells:
            # A comparison gives every metric from each of its cases.
            count = 1 if METRICS[cell.metric].exact and manifest.scale and not effort.repeat else repeat
            if cell.case and (cell.case.key not in tasks or tasks[cell.case.key].repeat < count):
                tasks[cell.case.key] = Task(case=cell.case, repeat=count)
        return list(tasks.values())

    if manifest.scale and effort.budget_seconds:
        manifest.checks = checks_of(cells)
    every = [
        *_read(manifest.cells()),
        *_read(_of_claims(manifest)),
        *(c for cs in manifest.checks.values() for c in cs),
    ]

    def expect(case: Case) -> None:
        if case.count_key not in manifest.expected_bytes:
            manifest.expected_bytes[case.count_key] = parts.check_named(case).info.estimate.bytes_by_phase

    # A fit needs the bytes at its real size, and a time on a link those of the phases before it.
    for cell in every:
        for component in filter(lambda each: each.fit, cell.components):
            expect(component.case)
        if cell.case and cell.case.link != "none" and cell.components:
            with suppress(UsageError):  # Its components may run even if the whole cannot.
                expect(cell.case)

    def need_of(cell: Cell) -> Need:
        has_priority = cell.has_priority and manifest.scale in _SCALES_WITH_PRIORITY
        return replace(_need(cell), weight=1 if cell.entry.value else WEIGHT_UNPUBLISHED, has_priority=has_priority)

    needs = list(map(need_of, cells))
    needs += [need for table in manifest.tables.values() for claim in table.claims for need in _needs_of(claim)]
    checks = {name: list(map(need_of, totals)) for name, totals in manifest.checks.items()}
    few = effort.repeat or min(repeat, _FEW_SAMPLES)
    single = max(_SINGLE_SAMPLE_SECONDS, effort.budget_seconds * _SINGLE_SAMPLE_SHARE)
    # The ratios of a comparison need intervals.
    single = single if manifest.scale and not effort.repeat else math.inf
    return Budgeted(needs, checks, effort.budget_seconds, repeat, few, effort.precision, single)


def _read(cells: Iterable[Cell]) -> Iterator[Cell]:
    """The cells that are read from runs: a formula's inputs stand in its place."""
    for cell in cells:
        yield from cell.inputs.values() if cell.inputs else [] if cell.unrun else [cell]


def _of_claims(manifest: Manifest) -> list[Cell]:
    return [cell for table in manifest.tables.values() for claim in table.claims for cell in claim.cells]


def _need(cell: Cell) -> Need:
    whole = cell.case
    if whole and cell.components:
        reads_setup = any(each.case.times_server_setup for each in cell.components)
        whole = whole.model_copy(update={"times_server_setup": reads_setup})
    return Need(whole if cell.is_own or not cell.components else None, cell.phase, cell.metric, cell.components)


def _needs_of(claim: Claim) -> Iterator[Need]:
    needs_phone = not claim.is_target and any(
        cell.on_phone and METRICS[cell.metric].dimension == "time" for cell in claim.cells
    )
    weight = WEIGHT_OF_A_TARGET if claim.is_target else WEIGHT_OF_A_CLAIM
    for cell in _read(claim.cells):
        need = replace(_need(cell), weight=weight, needs_interval=True, needs_phone=needs_phone)
        yield need.without_verdict() if claim.not_tested else need


def _declare(parts: Catalogue) -> Callable[[Case], Dependencies]:
    return lambda case: dependencies_of(case, parts)


def _described(paper: PaperDefinition) -> Paper:
    settings = {each.text: each.set.settings for each in paper.authors_settings}
    fields = paper.model_dump(include=set(Paper.model_fields)) | {"authors_settings": settings}
    return Paper.model_validate(fields)


def _lay_out(
    path: Path,
    name: str,
    definition: Definition,
    policy: Policy,
    figures: Sequence[Entry] = (),
    stored: Sequence[Cell] = (),
) -> Table:
    try:
        table = lay_out(name, definition, policy, figures, stored)
        # Before anything runs: a report would refuse the manifest of a table that fails this.
        check_table(table)
    except (ValueError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from error
    return table
