"""A plan: the tasks that fill some tables, and the manifest that says how."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from upsi_bench.base.errors import UsageError
from upsi_bench.base.models import load_toml
from upsi_bench.model.case import Scale, Task
from upsi_bench.tables import catalogue
from upsi_bench.tables.consistency import check_table
from upsi_bench.tables.definition import Definition, PaperDefinition
from upsi_bench.tables.layout import lay_out
from upsi_bench.tables.manifest import VERSION, Cell, Manifest, Paper, Table, load_manifest, save_manifest
from upsi_bench.tables.published import PAPERS_DIR
from upsi_bench.tables.recipes import Policy
from upsi_bench.tables.versus import Versus

MAX_SWEEP_CASES = 500


class Plan:
    def __init__(self, manifest: Manifest, versus: Versus | None = None) -> None:
        """A comparison is stored as `versus`, from which its manifest follows."""
        self.manifest, self.versus = manifest, versus
        tasks: dict[str, Task] = {}
        for cell in manifest.cells():
            for case in cell.cases:
                if case.key not in tasks or tasks[case.key].repeat < cell.repeat:
                    tasks[case.key] = Task(case=case, repeat=cell.repeat)
        # Each case once, with the most samples that any cell wants of it.
        self.tasks: list[Task] = list(tasks.values())

    def cases_by_cell(self) -> list[set[str]]:
        """The keys of the cases behind each cell of the tables, the figures and the claims."""
        tables = [*self.manifest.tables.values(), *self.manifest.figures.values()]
        cells = [cell for table in tables for cell in table.cells]
        cells += [cell for table in tables for claim in table.claims for cell in claim.cells]
        return [{case.key for case in cell.cases} for cell in cells]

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


def plan_reproduction(names: Sequence[str], scale: Scale, repeat: int | None) -> Plan:
    """The plan for papers (kales19) and tables (kales19/t3); for every table that has a definition, given no name."""
    manifest = Manifest(version=VERSION, scale=scale)
    papers, paths = catalogue.papers(), catalogue.table_paths()
    for name in catalogue.select(names):
        key = catalogue.paper_of(name)
        paper = papers[key]
        policy = Policy(scale, repeat, paper.recipes, paper.authors_settings)
        manifest.tables[name] = _lay_out(paths[name], name, paper.completed(load_toml(paths[name], Definition)), policy)
        if key not in manifest.papers:
            manifest.papers[key] = _described(paper)
            for stem, figure in paper.figures.items():
                drawn = _lay_out(PAPERS_DIR / key / "paper.toml", f"{key}/{stem}", paper.completed(figure), policy)
                manifest.figures[drawn.name] = drawn
    return Plan(manifest)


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
        if manifest.scale and (definition.claims or definition.targets):
            policy = Policy(manifest.scale, None, paper.recipes, paper.authors_settings)
            claims = _lay_out(paths[name], name, definition, policy, tables[name].cells).claims
        tables[name] = tables[name].model_copy(update={"claims": claims, "conditions": definition.conditions})
    described = {key: _described(papers[key]) for key in manifest.papers.keys() & papers.keys()}
    return manifest.model_copy(update={"tables": tables, "papers": manifest.papers | described})


def plan_sweep(path: Path, scale: Scale, repeat: int | None) -> Plan:
    """The plan for a user's own grid. Its sizes are run as given, except at the smoke scale."""
    name = "sweep/" + re.sub(r"[^\w.-]+", "-", path.stem)
    table = _lay_out(path, name, load_toml(path, Definition), Policy(scale, repeat, cut_sizes=scale == "smoke"))
    plan = Plan(Manifest(version=VERSION, scale=scale, tables={name: table}))
    if len(plan.tasks) > MAX_SWEEP_CASES:
        raise UsageError(f"{path}: rows: the grid has {len(plan.tasks)} cases, and the most is {MAX_SWEEP_CASES}")
    return plan


def _described(paper: PaperDefinition) -> Paper:
    settings = {each.text: each.set.settings for each in paper.authors_settings}
    fields = paper.model_dump(include=set(Paper.model_fields)) | {"authors_settings": settings}
    return Paper.model_validate(fields)


def _lay_out(path: Path, name: str, definition: Definition, policy: Policy, stored: Sequence[Cell] = ()) -> Table:
    if policy.repeat is None and policy.scale != "smoke":
        policy = dataclasses.replace(policy, repeat=definition.repeat)
    try:
        table = lay_out(name, definition, policy, stored)
        # Before anything runs: a report would refuse the manifest of a table that fails this.
        check_table(table)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error
    return table
