"""The range of scores to keep."""

import numpy as np

from api_schemas.spec import Spec
from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.scores import Scores


def trim_bounds(sample: Sample, scores: Scores, spec: Spec) -> tuple[float, float] | None:
    if spec.trim == "common_support":
        return common_support(sample, scores.values)
    if spec.trim == "crump":
        return crump_bounds(scores.values, sample, spec.estimand)
    return spec.trim


def common_support(sample: Sample, scores: Floats) -> tuple[float, float]:
    """The range that both arms reach. Its lower end is above its upper where they do not meet."""
    return float(max(scores[arm].min() for arm in sample.arms)), float(min(scores[arm].max() for arm in sample.arms))


def crump_bounds(scores: Floats, sample: Sample, estimand: str) -> tuple[float, float]:
    """The bounds that make the effect most precise (Crump, Hotz, Imbens and Mitnik 2009).

    The variance is the kept rows' mean cost over their number, where a row costs 1 / (e (1 - e)); at its
    least, the bound is at twice the mean cost. For the ATT the treated cost 1 / (1 - e), and only high scores go.
    """
    precision = {"att": 1 - scores, "atc": scores}.get(estimand, scores * (1 - scores))
    target = sample.target(estimand)
    order = np.flatnonzero(target)[np.argsort(-precision[target > 0])]
    cost = 1 / np.maximum(precision[order], 1e-300)
    kept = np.cumsum(target[order])
    mean_cost = np.cumsum(target[order] * cost) / kept
    last = np.argmin(mean_cost / kept)
    if last == len(order) - 1:
        return 0.0, 1.0
    least = float(1 / (2 * mean_cost[last]))
    if estimand in ("att", "atc"):
        return (0.0, 1 - least) if estimand == "att" else (least, 1.0)
    low = 0.5 - (0.25 - least) ** 0.5
    return low, 1 - low
