"""Cross-fitting the members of a stack, and blending them by their held-out errors (Wolpert 1992; Breiman 1996)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from api_schemas.model_summary import Member
from equipoise.data.sample import Sample
from equipoise.ensemble import constants
from equipoise.ensemble.boosting import boost
from equipoise.ensemble.fold import MODELS, Fold, fit_fold
from equipoise.ensemble.task import PredictionTask
from equipoise.numerics.arrays import Floats
from equipoise.numerics.thinning import at_most
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

# Each fold, with its models' margins on its test rows, as (models, scenarios, rows).
FittedFolds = list[tuple[Fold, Floats]]


@dataclass(frozen=True)
class Stack:
    folds: list[Fold]  # of all repeats
    repeats: int
    margins: Floats  # (scenarios, rows), from models that did not see the row
    linear_margins: Floats  # the same, of the linear member alone
    remaining_error_share: float  # the blend's error, as a share of the linear member's
    from_trees: Floats  # the part of `margins` that boosting added
    model_weights: Floats  # of each fold's models; the boosted member's goes to the model that it starts from
    members: list[Member]

    def settings(self) -> dict[str, int]:
        return {"folds": len(self.folds) // self.repeats, "repeats": self.repeats}


def cross_fit(
    task: PredictionTask, sample: Sample, random: np.random.Generator, threads: Threads, stages: Stages
) -> Stack:
    """For an outcome, the split into folds is repeated while it would move an effect."""
    fitted = _split_and_fit(task, sample, random, threads)
    split_variance, fold_count = _split_variance(task, fitted) if task.arm_values else 0, len(fitted)
    most = int(np.clip(constants.REPEAT_ROWS // len(sample), 1, constants.MAX_REPEATS))
    repeats = min(most, 1 + int(split_variance / constants.SPLIT_NOISE**2))
    for done in range(1, repeats):
        stages.report("cross-fitting", 0.7 * done / repeats)
        fitted += _split_and_fit(task, sample, random, threads)
    folds, held_out = [fold for fold, _ in fitted], [margins for _, margins in fitted]

    def gathered(parts: list[Floats]) -> Floats:
        whole = np.zeros((*parts[0].shape[:-1], len(sample)))
        for fold, part in zip(folds, parts, strict=True):
            whole[..., fold.test] += part / repeats
        return whole

    stages.report("boosting", 0.7)
    ridges = gathered(held_out)
    best = int(np.argmin([task.loss(margins) for margins in ridges]))
    boosted = gathered(boost(task, folds, best, [part[best] for part in held_out], threads))
    margins = np.concatenate([ridges, boosted[None]])
    blend = blend_weights(task, task.factual(margins))
    blended = np.tensordot(blend, margins, 1)
    # The jackknife turns the folds' disagreement into the variance of the fit, as a share of its loss.
    fit_variance = split_variance * (fold_count - 1) ** 2 / fold_count
    gain = max(task.loss(ridges[0]) / (task.loss(blended) + 1e-100) - 1, 0)
    return Stack(
        folds=folds,
        repeats=repeats,
        margins=blended,
        linear_margins=ridges[0],
        remaining_error_share=fit_variance / (fit_variance + gain + 1e-100),
        from_trees=blend[-1] * (boosted - ridges[best]),
        model_weights=blend[:-1] + blend[-1] * np.eye(len(MODELS))[best],
        members=[
            Member(name=name, weight=weight, loss=task.loss(member) / task.whole.weights.sum())
            for name, weight, member in zip((*MODELS, "boosted"), blend, margins, strict=True)
        ],
    )


def blend_weights(task: PredictionTask, margins: Floats) -> Floats:
    """(members,): at least 0 and summing to 1, by least squares on held-out margins of (members, rows)."""
    response, weights = task.whole.linearised(margins.mean(axis=0))
    errors = ((margins - response) * np.sqrt(weights))[:, weights > 0]
    # No single extreme prediction may decide the blend.
    worst = np.abs(errors[1:]).max(axis=0)
    errors /= np.maximum(1, worst / (constants.ERROR_LIMIT * np.quantile(worst, constants.ERROR_QUANTILE) + 1e-100))
    errors /= np.linalg.norm(errors, axis=1).min() + 1e-100
    # With weights that sum to 1, the blend's error is the blend of the errors. The row of ones only sets their scale.
    system = np.vstack([np.linalg.qr(errors.T, mode="r"), np.ones(len(margins))])
    blend = nnls(system, np.eye(len(system))[-1])[0]
    return np.asarray(blend / blend.sum())


def _split_and_fit(task: PredictionTask, sample: Sample, random: np.random.Generator, threads: Threads) -> FittedFolds:
    assigned = sample.folds(constants.FOLDS if len(sample) < constants.LARGE_ROWS else constants.FOLDS_IF_LARGE, random)

    def fit(number: int) -> tuple[Fold, Floats]:
        fold = fit_fold(task, np.flatnonzero(assigned != number), np.flatnonzero(assigned == number))
        return fold, fold.margins(task, fold.test)

    return threads.map(fit, np.unique(assigned).tolist(), task.grid.values.size * 8)


def _split_variance(task: PredictionTask, fitted: FittedFolds) -> float:
    """How much the folds' best models differ, over the residuals' variance.

    That is about the variance which the random split adds to an effect, over the effect's own.
    """
    losses = sum(np.array([task.loss(margin, fold.test) for margin in margins]) for fold, margins in fitted)
    rows = at_most(constants.PROBE_ROWS, task.with_response(np.arange(len(task.treated))))
    margins = np.array([fold.margins(task, rows)[np.argmin(losses)] for fold, _ in fitted])
    predictions = task.response_scale(task.factual(margins, rows))
    squared_error = np.mean((predictions - task.whole.response[rows]) ** 2)
    return float(predictions.var(axis=0, ddof=1).mean() / (squared_error + 1e-12))
