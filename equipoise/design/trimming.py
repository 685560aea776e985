"""The range of scores to keep."""

import numpy as np

from equipoise.data.sample import Sample
from equipoise.design.design import DesignOptions
from equipoise.design.estimands import CONTROL, TREATED, TargetPopulation
from equipoise.design.scores import Scores
from equipoise.numerics.arrays import Floats


def trim_bounds(sample: Sample, scores: Scores, options: DesignOptions) -> tuple[float, float] | None:
    """The lowest and highest score that `trim` keeps."""
    if options.trim == "common_support":
        return common_support(sample, scores.values)
    if options.trim == "crump":
        return crump_bounds(scores.values, sample, options.population)
    return options.trim


def common_support(sample: Sample, scores: Floats) -> tuple[float, float]:
    """The range that both arms reach. Its lower end is above its upper where they do not meet."""
    return float(max(scores[arm].min() for arm in sample.arms)), float(min(scores[arm].max() for arm in sample.arms))


def crump_bounds(scores: Floats, sample: Sample, population: TargetPopulation) -> tuple[float, float]:
    """The bounds that make the effect most precise (Crump, Hotz, Imbens and Mitnik 2009).

    The variance is the kept rows' mean cost over their number, where a row costs 1 / (e (1 - e)); at its
    least, the bound is at twice the mean cost. For the ATT the treated cost 1 / (1 - e), and only high scores go.
    """
    cuts_low, cuts_high = population.arm != TREATED, population.arm != CONTROL
    precision = (scores if cuts_low else 1) * (1 - scores if cuts_high else np.ones_like(scores))
    target = population.weights(sample)
    order = np.flatnonzero(target)[np.argsort(-precision[target > 0])]
    cost = 1 / np.maximum(precision[order], 1e-300)
    kept = np.cumsum(target[order])
    mean_cost = np.cumsum(target[order] * cost) / kept
    last = np.argmin(mean_cost / kept)
    if last == len(order) - 1:
        return 0.0, 1.0
    least = float(1 / (2 * mean_cost[last]))
    margin = 0.5 - (0.25 - least) ** 0.5 if cuts_low and cuts_high else least
    return margin * cuts_low, 1 - margin * cuts_high
