"""The covariance of the two arms' means, by the structure of the design."""

from dataclasses import dataclass

import numpy as np

from api_schemas.result import SeMethod
from equipoise.adjustments.design import Calibration, Design, MatchedSets, Neighbours, ScoreWeights, Strata, cells_of
from equipoise.arrays import Codes, Floats, combine_codes, renumber, totals
from equipoise.cells import make_cells
from equipoise.data.sample import Sample
from equipoise.effects.abadie_imbens import fitted_score_correction, matching_covariance
from equipoise.effects.means import Means
from equipoise.effects.outcome_fit import own_arm
from equipoise.regression import cross, gram, predict, solve
from equipoise.scores import Likelihood, Scores

DIFFERENCE = np.array([1.0, -1.0])


@dataclass(frozen=True)
class Uncertainty:
    covariance: Floats  # 2 by 2
    method: SeMethod
    # With clusters: the degrees of freedom, and each row's part in the error of the difference.
    df: float = np.inf
    influence: Floats | None = None


def uncertainty(sample: Sample, scores: Scores, design: Design, means: Means, estimand: str) -> Uncertainty:
    structure = design.structure
    if isinstance(structure, Neighbours) and not sample.is_weighted:
        return _with_replacement(sample, scores, design, structure, means, estimand)
    plain = means.through_model is None and not sample.is_weighted and sample.cluster is None
    if isinstance(structure, Strata) and plain:
        return Uncertainty(_stratified(sample, design, means), "stratified")

    method: SeMethod = "influence"
    units = None
    if design.sets is not None:
        influence, units = _within_sets(sample, design, design.sets, means)
        method = "matched_sets" if isinstance(structure, MatchedSets) else method
    elif isinstance(structure, Calibration):
        influence = _calibrated(sample, design, means)
    else:
        influence = _influence(means, np.zeros((2, 1)), sample)
        if isinstance(structure, ScoreWeights) and scores.likelihood:
            influence += _through_scores(scores.likelihood(), structure, means)
            method = "influence_fitted_score"
    if sample.cluster is None:
        return Uncertainty(_sandwich(influence, units), method)
    covariance = _sandwich(influence, sample.cluster) if units is None else _two_way(influence, units, sample.cluster)
    clusters = len(np.unique(sample.cluster[design.weights > 0]))
    return Uncertainty(covariance, "clustered", max(clusters - 1, 1), DIFFERENCE @ influence)


def _stratified(sample: Sample, design: Design, means: Means) -> Floats:
    """Godfrey (2021), equation 1.8, with the target population's shares."""
    assert design.sets is not None
    cells = make_cells(cells_of(design.sets, sample), sample.weight)
    shares = totals(design.sets + 1, means.target)[1:]
    return np.diag(shares**2 @ (cells.moments(means.residuals)[1] / (cells.rows - 1)))


def _influence(means: Means, centres: Floats, sample: Sample, inflation: Floats | float = 1.0) -> Floats:
    """Arms by rows. `centres` is the part of the residuals that the design balances exactly."""
    noise = (means.residuals - own_arm(sample, centres)) * means.inflation * inflation
    weights = means.weights if means.through_model is None else means.weights + means.through_model
    return np.asarray(weights * noise + means.target * (means.predictions + centres - means.values[:, None]))


def _within_sets(sample: Sample, design: Design, sets: Codes, means: Means) -> tuple[Floats, Codes | None]:
    """Influence values, and the units within which they are not independent.

    A set with several rows of each arm shows its own noise, as a stratum does, so its rows stay separate
    units. That matters where tied scores pool a full matching into a few large sets.
    """
    cells = make_cells(cells_of(sets, sample), design.weights)
    shows_noise = cells.rows.min(axis=1) >= 2
    # An outcome model has centred the residuals already, and on far more rows than a set has.
    centred = shows_noise[:, None] & (means.through_model is None)
    centres = np.where(centred, cells.moments(means.residuals)[0], 0)
    sizes = np.where(centred, cells.sizes, np.inf)
    inflation = 1 / np.sqrt(1 - 1 / np.maximum(sizes, 2))
    influence = _influence(means, centres[sets].T, sample, inflation.ravel()[cells.index])
    if shows_noise.all():
        return influence, None
    return influence, renumber(np.where(shows_noise[sets] | (sets < 0), len(centres) + np.arange(len(sets)), sets))


def _calibrated(sample: Sample, design: Design, means: Means) -> Floats:
    """Exact balance on the predictors removes the residuals' linear trend in them (Zhao and Percival 2017).

    Heavy rows pull that trend towards themselves, so their residuals are scaled up by their leverage (HC2).
    """
    x, trends, leverage = sample.predictors.values, [], np.empty(len(sample))
    for arm in sample.arms:
        weights = design.weights[arm]
        inverse = solve(gram(x[arm], weights), np.eye(x.shape[1] + 1))
        trends.append(predict(x, inverse @ cross(x[arm], weights * means.residuals[arm])))
        projected = x[arm] @ inverse[1:] + inverse[0]
        leverage[arm] = weights * (projected[:, 0] + np.einsum("ij,ij->i", projected[:, 1:], x[arm]))
    return _influence(means, np.array(trends), sample, 1 / np.sqrt(1 - np.clip(leverage, 0, 0.9)))


def _through_scores(likelihood: Likelihood, structure: ScoreWeights, means: Means) -> Floats:
    """Each row moves the score's coefficients, and they the means (Lunceford and Davidian 2004)."""
    by_score = means.weights * means.residuals * structure.weight_slope
    by_score += means.target * (means.predictions - means.values[:, None]) * structure.target_slope
    gradients = [cross(likelihood.x, row * likelihood.density) for row in by_score]
    return np.array([predict(likelihood.x, solve(likelihood.information, g)) * likelihood.residual for g in gradients])


def _sandwich(influence: Floats, units: Codes | None) -> Floats:
    if units is None:
        return np.asarray(influence @ influence.T)
    sums = np.array([totals(units, row) for row in influence])
    count = max(int(np.any(sums != 0, axis=0).sum()), 2)
    return np.asarray(sums @ sums.T * count / (count - 1))


def _two_way(influence: Floats, sets: Codes, clusters: Codes) -> Floats:
    """Clustered by both (Cameron, Gelbach and Miller 2011), or by the larger alone where that fails."""
    one_way = [_sandwich(influence, sets), _sandwich(influence, clusters)]
    both = one_way[0] + one_way[1] - _sandwich(influence, combine_codes([sets, clusters]))
    return both if _is_positive(both) else max(one_way, key=lambda matrix: DIFFERENCE @ matrix @ DIFFERENCE)


def _with_replacement(
    sample: Sample, scores: Scores, design: Design, matches: Neighbours, means: Means, estimand: str
) -> Uncertainty:
    covariance = matching_covariance(sample, scores, matches, means)
    # The correction is derived for a plain analysis of the whole population. An outcome model needs none.
    whole = len(matches.rows) == np.count_nonzero(sample.target(estimand))
    if scores.likelihood and means.through_model is None and whole and not sample.exact.any():
        corrected = covariance + fitted_score_correction(sample, scores, scores.likelihood(), means, estimand)
        if _is_positive(corrected):
            return Uncertainty(corrected, "abadie_imbens_fitted_score")
    return Uncertainty(covariance, "abadie_imbens")


def _is_positive(covariance: Floats) -> bool:
    return bool(np.linalg.eigvalsh(covariance)[0] > 0)
