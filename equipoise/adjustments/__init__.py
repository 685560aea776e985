"""From scores to a design. A new adjustment is one file and one line in ADJUSTMENTS."""

from dataclasses import replace

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.spec import Adjustment, Spec
from equipoise.adjustments import entropy_balancing, full_matching, nearest_matching, stratification, weighting
from equipoise.adjustments.design import Design, cells_of
from equipoise.adjustments.survey import Adjuster, weighted_afterwards
from equipoise.adjustments.trimming import trim_bounds
from equipoise.arrays import Mask
from equipoise.data.sample import Sample
from equipoise.scores import Scores

ADJUSTMENTS: dict[Adjustment, Adjuster] = {
    "stratification": stratification.stratify,
    "full_matching": weighted_afterwards(full_matching.match_fully),
    "nearest_matching": weighted_afterwards(nearest_matching.match_nearest),
    "weighting": weighting.weight,
    "entropy_balancing": entropy_balancing.balance_means,
}


def adjust(sample: Sample, scores: Scores, spec: Spec) -> Design:
    bounds = trim_bounds(sample, scores, spec)
    inside = (
        np.ones(len(sample), bool) if bounds is None else (scores.values >= bounds[0]) & (scores.values <= bounds[1])
    )
    _require_both_arms(sample, inside, "trim", "Trimming leaves")
    matchable = _in_full_exact_groups(sample, inside, 2 if spec.strata else 1) if spec.exact else inside
    _require_both_arms(sample, matchable, "exact", "The exact groups that have both arms hold")
    rows = np.flatnonzero(matchable)
    design = ADJUSTMENTS[spec.adjustment](sample.take(rows), scores.take(rows), spec)
    design = design.within(matchable[inside], "no_exact_match").within(inside, "trimmed")
    _require_both_arms(sample, design.weights > 0, "caliper" if spec.caliper else "adjustment", "The adjustment keeps")
    return replace(design, trim_bounds=bounds)


def _in_full_exact_groups(sample: Sample, rows: Mask, least: int) -> Mask:
    counts = np.bincount(cells_of(sample.exact, sample)[rows], minlength=2 * sample.exact.max() + 2)
    return np.asarray(rows & (counts.reshape(-1, 2).min(axis=1) >= least)[sample.exact])


def _require_both_arms(sample: Sample, rows: Mask, field: str, cause: str) -> None:
    treated, control = (int(rows[arm].sum()) for arm in sample.arms)
    if min(treated, control) < 2:
        detail = f"{cause} {treated:,} treated and {control:,} control rows, too few to compare. Loosen `{field}`."
        raise EquipoiseError("nobody_to_compare", detail, field)
