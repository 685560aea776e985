"""Strata of the propensity score (Godfrey 2021, section 1.4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, Design, DesignOptions, Structure
from equipoise.design.scores import Scores
from equipoise.design.sets import influence_within_sets, set_count, weight_sets
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.estimates import Estimates
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.codes import combine_codes, renumber

MIN_CELL_ROWS = 2


@dataclass(frozen=True)
class Strata(Structure):
    has_strata = may_be_capped = True

    requested: int

    def estimates(self, design: Design, means: ArmMeans, units: Codes) -> Estimates:
        """For a plain analysis, sum_k s_k^2 v_ka / n_ka: equation 1.8, with the target's shares s_k."""
        assert design.sets is not None
        if not means.is_plain or design.sample.is_weighted or design.sample.cluster is not None:
            influence, dependent = influence_within_sets(design, means)
            return design.from_influence(means, influence, "influence", units, dependent)
        # The sandwich of these values is that sum.
        cells = means.arms.cells(design.sets, design.sample.weight)
        deviations = means.residuals - cells.moments(means.residuals)[0].ravel()[cells.index]
        deviations *= np.sqrt(cells.rows / (cells.rows - 1)).ravel()[cells.index]
        return design.from_influence(means, means.weights * deviations, "stratified", units)

    def summary(self, design: Design) -> dict[str, Any]:
        return {"strata_requested": self.requested, "strata_used": set_count(design)}


def adjust(sample: Sample, scores: Scores, options: DesignOptions) -> Adjusted:
    """Cut at quantiles of the target's scores, into max(5, n^(1/3)) strata unless a number is given."""
    count = options.strata if isinstance(options.strata, int) else max(5, round(len(sample) ** (1 / 3)))
    target = options.population.weights(sample)[scores.order]
    cuts = _cut_points(scores.ascending[target > 0], target[target > 0], count)
    bands = np.empty(len(sample), np.intp)
    bands[scores.order] = np.searchsorted(cuts, scores.ascending, side="right")
    strata = combine_codes([sample.exact, bands]) if sample.exact.any() else renumber(bands)
    return weight_sets(_merge_short(strata, sample), sample, options.population, Strata(count))


def _cut_points(ascending: Floats, weights: Floats, count: int) -> Floats:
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
    count, arms = strata.max() + 1, len(sample.arms)
    sizes = np.bincount(sample.arms.cell_of(strata), minlength=arms * count).reshape(-1, arms).tolist()
    group = np.zeros(count, np.intp)
    group[strata] = sample.exact
    ends_group = np.append(np.diff(group) != 0, True).tolist()
    merged: list[int] = []
    finished, gathered = 0, [0] * arms
    for index, more in enumerate(sizes):
        gathered = [rows + added for rows, added in zip(gathered, more, strict=True)]
        is_full = min(gathered) >= MIN_CELL_ROWS
        if is_full or ends_group[index]:
            finished += is_full
            merged += [finished - 1] * (index + 1 - len(merged))
            gathered = [0] * arms
    return np.asarray(merged, np.intp)[strata]
