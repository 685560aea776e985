"""Strata of the propensity score (Godfrey 2021, section 1.4)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from api_schemas.result import SeMethod
from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, Design, DesignOptions, Structure
from equipoise.design.estimands import TREATED
from equipoise.design.scores import Scores
from equipoise.design.sets import influence_within_sets, set_count, weight_sets
from equipoise.design.tied_scores import with_cuts_between_ties
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.estimates import Estimates
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.codes import combine_codes, renumber
from equipoise.numerics.weighted import totals

MIN_CELL_ROWS = 2
# By default each distinct score gets a stratum, if that takes no more than so many times the usual number.
MOST_BLOCKS_PER_STRATUM = 4


@dataclass(frozen=True)
class Strata(Structure):
    has_strata = may_be_capped = True

    requested: int

    def estimates(self, design: Design, means: ArmMeans, units: Codes) -> Estimates:
        """For a plain analysis, equation 1.8 plus the spread of the strata's effects, sum_k s_k (d_k - d)^2 / n."""
        influence, dependent = influence_within_sets(design, means)
        method: SeMethod = "stratified" if _is_plain(design, means) else "influence"
        return design.from_influence(means, influence, method, units, dependent)

    def textbook(self, design: Design, means: ArmMeans, estimates: Estimates) -> Estimates:
        """Equation 1.8 alone, sum_k s_k^2 v_ka / n_ka with the target's shares s_k. It is for the sample at hand."""
        if not _is_plain(design, means):
            return super().textbook(design, means, estimates)
        assert design.sets is not None
        cells = means.arms.cells(design.sets, design.sample.weight)
        shares = totals(design.sets + 1, means.target)[1:]
        return replace(
            estimates, covariance=np.diag(shares**2 @ (cells.moments(means.residuals)[1] / (cells.rows - 1)))
        )

    def summary(self, design: Design) -> dict[str, Any]:
        return {"strata_requested": self.requested, "strata_used": set_count(design)}


def _is_plain(design: Design, means: ArmMeans) -> bool:
    return means.is_plain and not design.sample.is_weighted and design.sample.cluster is None


def adjust(sample: Sample, scores: Scores, options: DesignOptions) -> Adjusted:
    """Cut at quantiles of the target's scores, into max(5, n^(1/3)) strata unless a number is given."""
    # Which way a score on a cut goes, and a short stratum, must not depend on which arm is called treated.
    leading = sample.arms.by_size[0] if options.population.arm is None else options.population.arm
    direction = 1 if leading == TREATED else -1
    order, ascending = scores.order[::direction], direction * scores.ascending[::direction]
    target = options.population.weights(sample)[order]
    of_target, target = ascending[target > 0], target[target > 0]
    count = options.strata if isinstance(options.strata, int) else _default_count(len(sample), of_target)
    cuts = with_cuts_between_ties(_cut_points(of_target, target, count), of_target, target, count)
    bands = np.empty(len(sample), np.intp)
    bands[order] = np.searchsorted(cuts, ascending, side="right")
    merged = _merge_short(_within_exact_groups(bands, sample), sample)
    strata = merged if direction > 0 else _within_exact_groups(merged.max() - merged, sample)
    return weight_sets(strata, sample, options.population, Strata(count))


def _default_count(rows: int, ascending: Floats) -> int:
    count, distinct = max(5, round(rows ** (1 / 3))), 1 + int(np.count_nonzero(ascending[1:] != ascending[:-1]))
    return distinct if count < distinct <= min(MOST_BLOCKS_PER_STRATUM * count, len(ascending) // 4) else count


def _within_exact_groups(bands: Codes, sample: Sample) -> Codes:
    return combine_codes([sample.exact, bands]) if sample.exact.any() else renumber(bands)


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
