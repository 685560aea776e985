"""Cross-fitting the members of a stack, and blending them by their held-out errors."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from api_schemas.model_summary import Member
from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.run import Run
from equipoise.stacking.boosting import boost
from equipoise.stacking.fold import MODELS, Fold, fit_fold
from equipoise.stacking.problem import Problem, at_most

# The split into folds is repeated until it moves an effect by about so many standard errors, as time allows.
SPLIT_NOISE = 0.12
MAX_REPEATS, REPEAT_ROWS = 8, 8_000


@dataclass(frozen=True)
class Stack:
    folds: list[Fold]  # of all repeats
    repeats: int
    margins: Floats  # versions by rows, from models that did not see the row
    linear_margins: Floats  # the same, of the linear member alone
    error_left: float  # the error that remains in the blend, as a share of the linear member's
    from_trees: Floats  # the part of `margins` that boosting added
    model_weights: Floats  # of each fold's models; the boosted member's goes to the model that it starts from
    members: list[Member]

    def settings(self) -> dict[str, int]:
        return {"folds": len(self.folds) // self.repeats, "repeats": self.repeats}


def cross_fit(problem: Problem, sample: Sample, random: np.random.Generator, run: Run, may_repeat: bool) -> Stack:
    def split_and_fit() -> list[tuple[Fold, Floats]]:
        assigned = sample.folds(5 if len(sample) < 20_000 else 3, random)

        def fit(number: int) -> tuple[Fold, Floats]:
            fold = fit_fold(problem, np.flatnonzero(assigned != number), np.flatnonzero(assigned == number))
            return fold, fold.margins(problem, fold.test)

        return run.map(fit, np.unique(assigned).tolist(), problem.grid.values.size * 8)

    pairs = split_and_fit()
    most = int(np.clip(REPEAT_ROWS // len(sample), 1, MAX_REPEATS)) if may_repeat else 1
    split_variance, folds = _split_variance(problem, pairs) if may_repeat else 0, len(pairs)
    repeats = min(most, 1 + int(split_variance / SPLIT_NOISE**2))
    for done in range(1, repeats):
        run.progress("cross-fitting", 0.7 * done / repeats)
        pairs += split_and_fit()
    fitted, held_out = [fold for fold, _ in pairs], [margins for _, margins in pairs]

    def gathered(parts: list[Floats]) -> Floats:
        whole = np.zeros((*parts[0].shape[:-1], len(sample)))
        for fold, part in zip(fitted, parts, strict=True):
            whole[..., fold.test] += part / repeats
        return whole

    run.progress("boosting", 0.7)
    ridges = gathered(held_out)
    best = int(np.argmin([problem.loss(margins) for margins in ridges]))
    boosted = gathered(boost(problem, fitted, best, [part[best] for part in held_out], run))
    margins = np.concatenate([ridges, boosted[None]])
    blend = _blend(problem, problem.observed(margins))
    members = [
        Member(name=name, weight=weight, loss=problem.loss(member) / sample.weight.sum())
        for name, weight, member in zip((*MODELS, "boosted"), blend, margins, strict=True)
    ]
    model_weights = blend[:-1] + blend[-1] * np.eye(len(MODELS))[best]
    blended = np.tensordot(blend, margins, 1)
    # The jackknife turns the folds' disagreement into the variance of the fit, as a share of its loss.
    fit_variance = split_variance * (folds - 1) ** 2 / folds
    gain = max(problem.loss(ridges[0]) / (problem.loss(blended) + 1e-100) - 1, 0)
    return Stack(
        folds=fitted,
        repeats=repeats,
        margins=blended,
        linear_margins=ridges[0],
        error_left=fit_variance / (fit_variance + gain + 1e-100),
        from_trees=blend[-1] * (boosted - ridges[best]),
        model_weights=model_weights,
        members=members,
    )


def _split_variance(problem: Problem, pairs: list[tuple[Fold, Floats]]) -> float:
    """How much the folds' best models differ, beside the residuals' variance.

    That is about the variance which the random split adds to an effect, beside the effect's own.
    """
    losses = sum(np.array([problem.loss(margin, fold.test) for margin in margins]) for fold, margins in pairs)
    rows = at_most(1_000, np.arange(len(problem.treated)))
    margins = np.array([fold.margins(problem, rows)[np.argmin(losses)] for fold, _ in pairs])
    predictions = problem.response_scale(problem.observed(margins, rows))
    return float(
        predictions.var(axis=0, ddof=1).mean() / (np.mean((predictions - problem.whole.response[rows]) ** 2) + 1e-12)
    )


def _blend(problem: Problem, margins: Floats) -> Floats:
    """Weights of at least 0 that sum to 1, by least squares on the held-out margins."""
    response, weights = problem.whole.linearised(margins.mean(axis=0))
    errors = (margins - response) * np.sqrt(weights)
    # No single wild prediction may decide the blend.
    worst = np.abs(errors[1:]).max(axis=0)
    errors /= np.maximum(1, worst / (4 * np.quantile(worst, 0.99) + 1e-100))
    errors /= np.linalg.norm(errors, axis=1).min() + 1e-100
    # With weights that sum to 1, the blend's error is the blend of the errors. The row of ones only sets their scale.
    system = np.vstack([np.linalg.qr(errors.T, mode="r"), np.ones(len(margins))])
    blend = nnls(system, np.eye(len(system))[-1])[0]
    return np.asarray(blend / blend.sum())
