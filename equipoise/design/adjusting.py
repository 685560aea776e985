"""Trimming, exact groups, and then the adjustment that was asked for."""

from importlib import import_module

import numpy as np

from api_schemas.adjustments import ADJUSTMENTS
from api_schemas.errors import EquipoiseError
from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, Design, DesignOptions
from equipoise.design.scores import Scores
from equipoise.design.survey import match_then_weight
from equipoise.design.trimming import trim_bounds
from equipoise.numerics.arrays import Mask


def make_design(sample: Sample, scores: Scores, options: DesignOptions) -> Design:
    """Raises where too few rows of an arm are left."""
    record = ADJUSTMENTS[options.adjustment]
    bounds = trim_bounds(sample, scores, options)
    low, high = bounds or (0, 1)
    inside = comparable = (scores.values >= low) & (scores.values <= high)
    _require_every_arm(sample, inside, "trim", "Trimming leaves")
    if sample.exact.any():
        comparable = _in_full_exact_groups(sample, inside, record.least_rows_of_an_arm)
        _require_every_arm(sample, comparable, "exact", "The exact groups that have both arms hold")
    rows = np.flatnonzero(comparable)
    adjust, arguments = (
        import_module(f"equipoise.design.{record.module}").adjust,
        (sample.take(rows), scores.take(rows), options),
    )
    adjusted: Adjusted = (
        match_then_weight(adjust, *arguments) if record.matches and sample.is_weighted else adjust(*arguments)
    )
    adjusted = adjusted.among(comparable[inside], "no_exact_match").among(inside, "trimmed")
    _require_every_arm(
        sample, adjusted.weights > 0, "caliper" if options.caliper else "adjustment", "The adjustment keeps"
    )
    return Design(**vars(adjusted), sample=sample, scores=scores, options=options, trim_bounds=bounds)


def _in_full_exact_groups(sample: Sample, rows: Mask, least: int) -> Mask:
    arms = len(sample.arms)
    counts = np.bincount(sample.arms.cell_of(sample.exact)[rows], minlength=arms * (sample.exact.max() + 1))
    return np.asarray(rows & (counts.reshape(-1, arms).min(axis=1) >= least)[sample.exact])


def _require_every_arm(sample: Sample, rows: Mask, field: str, cause: str) -> None:
    *treated, control = (int(rows[arm].sum()) for arm in sample.arms)
    if min(*treated, control) < 2:
        detail = f"{cause} {min(treated):,} treated and {control:,} control rows, too few to compare. Loosen `{field}`."
        raise EquipoiseError("nobody_to_compare", detail, field)
