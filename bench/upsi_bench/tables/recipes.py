"""From what a cell shows to the cases that are run for it, at a scale."""

from collections.abc import Sequence
from dataclasses import dataclass

from upsi_bench.base.sizes import format_size
from upsi_bench.model.case import Case, Scale
from upsi_bench.model.metrics import METRICS
from upsi_bench.tables.definition import AuthorsSetting, Recipe, ScalePolicy
from upsi_bench.tables.manifest import Cell, Fit
from upsi_bench.tables.published import Entry
from upsi_bench.tables.spec import SizeName, Spec, selects
from upsi_bench.tables.traffic import expected_bytes

REPEAT: dict[Scale, int] = {"smoke": 1, "quick": 3, "long": 3, "full": 10}
# A sweep has no recipes to say what its cells grow with. At the smoke scale its sizes are cut to these instead.
SMOKE_SWEEP_SIZES: dict[SizeName, int] = {"server_size": 2**12, "client_size": 16}


@dataclass(frozen=True)
class Policy:
    scale: Scale
    # The user's own number of samples, which then holds for every case.
    repeat: int | None = None
    recipes: Sequence[Recipe] = ()
    authors_settings: Sequence[AuthorsSetting] = ()
    cut_sizes: bool = False


def plan_cell(entry: Entry, spec: Spec, policy: Policy, is_part: bool = False) -> Cell:
    """Raises ValueError if the spec does not describe a run."""
    recipe, at_scale = _recipe_for(spec, policy)
    run = spec.overridden_by(recipe.run, at_scale.run)
    run = run.overridden_by(*(each.set for each in policy.authors_settings if selects(each.where, run)))
    if run.cited or run.missing:
        return Cell(entry=entry, unrun="cited" if run.cited else "missing", note=run.cited or run.missing, per=run.per)
    case = run.case()
    repeat = policy.repeat or (1 if METRICS[run.metric].exact else at_scale.repeat or REPEAT[policy.scale])
    cell = Cell(
        entry=entry,
        cases=[case],
        repeat=repeat,
        note=f"{recipe.note} {at_scale.note}".strip(),
        read=None if (run.phase, run.metric) == (entry.phase, entry.metric) else (run.phase, run.metric),
        divisor=run.divisor(),
        per=run.per,
        substitute=bool(spec.substitute),
        remarks=[spec.substitute] if spec.substitute else [],
        # A sweep may set parameters that the formulas do not know.
        our_formula=expected_bytes(run) if policy.recipes and not is_part else None,
    )
    if policy.cut_sizes:
        return _cut(cell, run)
    if at_scale.sum_of and not is_part:
        cell.parts = [plan_cell(entry, spec.overridden_by(part), policy, is_part=True) for part in at_scale.sum_of]
        cell.cases = list({case.key: case for part in cell.parts for case in part.cases}.values())
        cell.repeat = max(part.repeat for part in cell.parts)
    elif recipe.grows_with and at_scale.sizes and (size := getattr(case, recipe.grows_with)) > at_scale.sizes[-1]:
        cell.cases = [_shrunk(case, recipe.grows_with, smaller, recipe.in_proportion) for smaller in at_scale.sizes]
        cell.fit = Fit(over=recipe.grows_with, size=size, growth=recipe.growth, growth_only=recipe.growth_only)
    return cell


def _shrunk(case: Case, name: SizeName, size: int, in_proportion: Sequence[str]) -> Case:
    share = size / getattr(case, name)
    settings = {key: round(float(case.settings[key]) * share) for key in in_proportion if key in case.settings}
    return case.model_copy(update={name: size, "settings": case.settings | settings})


def _recipe_for(spec: Spec, policy: Policy) -> tuple[Recipe, ScalePolicy]:
    recipe, at_scale = Recipe(), ScalePolicy()
    for layer in policy.recipes:
        if selects(layer.where, spec):
            if layer.afresh:
                recipe, at_scale = Recipe(), ScalePolicy()
            given = {key: getattr(layer, key) for key in layer.model_fields_set}
            recipe = recipe.model_copy(update=given | {"run": recipe.run.overridden_by(layer.run)})
            for scaled in layer.policies(policy.scale):
                given = {key: getattr(scaled, key) for key in scaled.model_fields_set}
                at_scale = at_scale.model_copy(update=given | {"run": at_scale.run.overridden_by(scaled.run)})
    return recipe, at_scale


def _cut(cell: Cell, run: Spec) -> Cell:
    """The cell at the smoke scale's sizes, which its entry and a remark then give."""
    for name, limit in SMOKE_SWEEP_SIZES.items():
        if getattr(cell.cases[0], name) > limit:
            cell.cases = [cell.cases[0].model_copy(update={name: limit})]
            cell.entry = cell.entry.model_copy(update={name: str(limit)})
            cell.remarks.append(f"Run with {name} cut to {format_size(limit)}, only to try the file.")
            run = run.model_copy(update={name: limit})
    cell.divisor = run.divisor()
    return cell
