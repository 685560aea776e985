"""Strata of the score (Godfrey 2021, section 1.4)."""

import numpy as np

from api_schemas.spec import Spec
from equipoise.adjustments.design import Design, Strata, cells_of, from_sets
from equipoise.arrays import Codes, Floats, combine_codes, renumber
from equipoise.data.sample import Sample
from equipoise.scores import Scores

MIN_CELL_ROWS = 2


def stratify(sample: Sample, scores: Scores, spec: Spec) -> Design:
    count = spec.strata if isinstance(spec.strata, int) else max(5, round(len(sample) ** (1 / 3)))
    target = sample.target(spec.estimand)[scores.order]
    ascending = scores.ascending
    cuts = cut_points(ascending[target > 0], target[target > 0], count)
    bands = np.empty(len(sample), np.intp)
    bands[scores.order] = np.searchsorted(cuts, ascending, side="right")
    strata = combine_codes([sample.exact, bands]) if spec.exact else renumber(bands)
    return from_sets(_merge_short(strata, sample), sample, spec.estimand, Strata(count))


def cut_points(ascending: Floats, weights: Floats, count: int) -> Floats:
    """The j / count quantiles, linearly interpolated.

    With equal weights the rows sit at whole positions, and (n - 1) j is divided last, so a cut
    that belongs on a row falls exactly on it.
    """
    positions = np.cumsum(weights) - weights / 2 - weights[0] / 2
    return np.asarray(np.interp(positions[-1] * np.arange(1, count) / count, positions, ascending))


def _merge_short(strata: Codes, sample: Sample) -> Codes:
    """From the lowest up, a short stratum joins the next; a short last one joins the one below.

    Strata never merge across exact groups.
    """
    count = strata.max() + 1
    sizes = np.bincount(cells_of(strata, sample), minlength=2 * count).reshape(-1, 2).tolist()
    group = np.zeros(count, np.intp)
    group[strata] = sample.exact
    ends_group = np.append(np.diff(group) != 0, True).tolist()
    merged: list[int] = []
    finished = treated = control = 0
    for index, (more_treated, more_control) in enumerate(sizes):
        treated, control = treated + more_treated, control + more_control
        is_full = min(treated, control) >= MIN_CELL_ROWS
        if is_full or ends_group[index]:
            finished += is_full
            merged += [finished - 1] * (index + 1 - len(merged))
            treated = control = 0
    return np.asarray(merged, np.intp)[strata]
