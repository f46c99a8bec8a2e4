"""From what a cell shows to the run that has its value, and to that run's components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from upsi_bench.base.sizes import format_size
from upsi_bench.model.case import Case
from upsi_bench.model.component import Dependencies, SizeName
from upsi_bench.tables.components import components_of
from upsi_bench.tables.definition import AuthorsSetting, Recipe
from upsi_bench.tables.formula import Names
from upsi_bench.tables.formula_cells import base_unit, with_formula
from upsi_bench.tables.manifest import Cell
from upsi_bench.tables.published import Entry
from upsi_bench.tables.spec import Spec, selects
from upsi_bench.tables.traffic import expected_bytes, names_of

# A sweep without a budget runs from end to end. At the smoke scale its sizes are cut to these.
SMOKE_SWEEP_SIZES: dict[SizeName, int] = {"server_size": 2**12, "client_size": 16}
# A run that differs from its cell in one of these does not make the cell `measured`.
_OWN_KEYS = ("protocol", "server_size", "client_size", "link")


@dataclass(frozen=True)
class Policy:
    # Gives what a case's parts declare. Without it, cells get no components.
    declare: Callable[[Case], Dependencies] | None = None
    recipes: Sequence[Recipe] = ()
    authors_settings: Sequence[AuthorsSetting] = ()
    cut_sizes: bool = False
    # Only upsi's own tables are known to set no parameter that the formulas for bytes lack.
    has_byte_formulas: bool = False


def plan_cell(entry: Entry, spec: Spec, policy: Policy, names: Names | None = None) -> Cell:
    """`names` are those that a formula may use. Raises ValueError if the spec does not describe a run."""
    recipes = [recipe for recipe in policy.recipes if selects(recipe.where, spec)]
    run = spec.overridden_by(*(recipe.run for recipe in recipes))
    run = run.overridden_by(*(each.set for each in policy.authors_settings if selects(each.where, run)))
    if run.cited or run.missing:
        entry = entry.model_copy(update={"value": run.value, "origin": "cited"}) if run.value else entry
        return Cell(entry=entry, unrun="cited" if run.cited else "missing", note=run.cited or run.missing, per=run.per)

    remarks = [spec.substitute] if spec.substitute else []
    for name, limit in SMOKE_SWEEP_SIZES.items():
        if policy.cut_sizes and getattr(run.case(), name) > limit:
            spec, run = (each.model_copy(update={name: limit}) for each in (spec, run))
            entry = entry.model_copy(update={name: str(limit)})
            remarks.append(f"Run with {name} cut to {format_size(limit)}, only to try the file.")
    cell = Cell(
        entry=entry,
        is_own=all(getattr(spec, key) in (None, getattr(run, key)) for key in _OWN_KEYS),
        note=next((recipe.note for recipe in reversed(recipes) if recipe.note), ""),
        read=None if (run.phase, run.metric) == (entry.phase, entry.metric) else (run.phase, run.metric),
        divisor=run.divisor(),
        per=run.per,
        substitute=bool(spec.substitute),
        has_priority=spec.priority,
        remarks=remarks,
    )
    if spec.formula:

        def input_of(phase: str, metric: str) -> Cell:
            reading = {"phase": phase, "metric": metric, "unit": base_unit(metric)}
            own = spec.model_copy(update=reading | {"formula": "", "per": ""})
            return plan_cell(entry.model_copy(update=reading | {"value": "", "origin": ""}), own, policy)

        return with_formula(cell, spec.formula, {**names_of(run), **(names or {})}, input_of)
    cell.our_formula = expected_bytes(run) if policy.has_byte_formulas else None
    case = run.case()
    return with_run(cell, case, policy.declare(case) if policy.declare else None)


def with_run(cell: Cell, case: Case, declared: Dependencies | None) -> Cell:
    components = components_of(case, cell.phase, cell.metric, declared) if declared else []
    return cell.model_copy(update={"case": case, "declared": declared, "components": components})
