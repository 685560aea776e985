"""Cross-fitting the members of a stack, and blending them by their held-out errors (Wolpert 1992; Breiman 1996)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from api_schemas import model_summary
from equipoise.data.sample import Sample
from equipoise.ensemble import constants
from equipoise.ensemble.fold import Fold, Member
from equipoise.ensemble.members import DENSE, USUAL, on_trial
from equipoise.ensemble.task import PredictionTask
from equipoise.numerics.arrays import Floats
from equipoise.numerics.thinning import at_most
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


@dataclass(frozen=True)
class Stack:
    folds: list[Fold]  # of all repeats
    repeats: int
    members: list[Member]
    blend: Floats  # (members,)
    losses: Floats  # (members,), held out, for a row
    margins: Floats  # (scenarios, rows), from models that did not see the row
    linear_margins: Floats  # the same, of the linear member alone
    remaining_error: float  # the blend's error, over that which it removed from the linear member

    def summary(self, loss_unit: float = 1) -> model_summary.ModelSummary:
        members = [
            model_summary.Member(name=member.__name__, weight=weight, loss=loss * loss_unit)
            for member, weight, loss in zip(self.members, self.blend, self.losses, strict=True)
        ]
        settings = {"folds": len(self.folds) // self.repeats, "repeats": self.repeats}
        return model_summary.ModelSummary(method="auto", hyperparameters=settings, members=members)


def cross_fit(
    task: PredictionTask, sample: Sample, random: np.random.Generator, threads: Threads, stages: Stages
) -> Stack:
    """For an outcome, the split into folds is repeated while it would move an effect."""
    folds = _split(task, sample, random, threads)
    members, margins = _choose_members(task, folds, threads)
    best, count = members[int(np.argmin([task.loss(each) for each in margins]))], len(folds)
    split_variance = _split_variance(task, folds, best) if task.treatment else 0
    most = int(np.clip(constants.REPEAT_ROWS // len(sample), 1, constants.MAX_REPEATS))
    repeats = min(most, 1 + int(split_variance / constants.SPLIT_NOISE**2))
    for done in range(1, repeats):
        stages.report("cross-fitting", done / repeats)
        more = _split(task, sample, random, threads)
        folds += more
        margins += (_held_out(members, more, threads) - margins) / (done + 1)

    blend = blend_weights(task, task.factual(margins))
    blended, losses = np.tensordot(blend, margins, 1), np.array([task.loss(each) for each in margins])
    # The jackknife turns the folds' disagreement into the fit's variance. It and the gain are shares of the loss.
    error, gain = split_variance * (count - 1) ** 2 / count, losses[0] / (task.loss(blended) + 1e-100) - 1
    # It cannot see what a penalty keeps from all folds alike, which matters where many small terms are shrunk.
    shrinkage = 1 + constants.SHRINKAGE_ERROR * float(blend @ [member in DENSE for member in members])
    losses /= task.whole.weights.sum()
    return Stack(
        folds, repeats, members, blend, losses, blended, margins[0], shrinkage * error / max(gain, error, 1e-100)
    )


def blend_weights(task: PredictionTask, margins: Floats) -> Floats:
    """(members,): at least 0 and summing to 1, by least squares on held-out margins of (members, rows)."""
    response, weights = task.whole.linearised(margins.mean(axis=0))
    errors = ((margins - response) * np.sqrt(weights))[:, weights > 0]
    errors /= np.linalg.norm(errors, axis=1).min() + 1e-100
    # With weights that sum to 1, the blend's error is the blend of the errors. The row of ones only sets their scale.
    system = np.vstack([np.linalg.qr(errors.T, mode="r"), np.ones(len(margins))])
    blend = nnls(system, np.eye(len(system))[-1])[0]
    return np.asarray(blend / blend.sum())


def _split(task: PredictionTask, sample: Sample, random: np.random.Generator, threads: Threads) -> list[Fold]:
    assigned = sample.folds(constants.FOLDS if len(sample) < constants.LARGE_ROWS else constants.FOLDS_IF_LARGE, random)
    tests = [assigned == number for number in np.unique(assigned)]
    return threads.map(
        lambda test: Fold(task, np.flatnonzero(~test), np.flatnonzero(test)), tests, task.grid.values.size
    )


def _held_out(members: list[Member], folds: list[Fold], threads: Threads) -> Floats:
    """(members, scenarios, rows), and 0 for the rows that these folds do not test."""
    task = folds[0].task
    parts = threads.map(lambda fold: fold.margins(members, fold.test), folds, 8 * task.grid.values.size)
    whole = np.zeros((*parts[0].shape[:2], len(task.treated)))
    for fold, part in zip(folds, parts, strict=True):
        whole[..., fold.test] = part
    return whole


def _choose_members(task: PredictionTask, folds: list[Fold], threads: Threads) -> tuple[list[Member], Floats]:
    """And their held-out margins. One on trial joins if its mean with the best so far beats that by more than luck."""
    members, margins, trial = list(USUAL), _held_out(USUAL, folds, threads), folds[: constants.TRIAL_FOLDS]
    rows = np.concatenate([fold.test for fold in trial])
    for candidates in on_trial(task):
        for member in candidates:
            best = min(margins, key=task.loss)
            before = task.losses(best)[rows]
            gains = before - task.losses((best + _held_out([member], trial, threads)[0]) / 2)[rows]
            if not gains.sum() > np.linalg.norm(gains) + constants.LEAST_TRIAL_GAIN * before.mean():
                break
            members, margins = [*members, member], np.concatenate([margins, _held_out([member], folds, threads)])
    return members, margins


def _split_variance(task: PredictionTask, folds: list[Fold], member: Member) -> float:
    """How much the folds' models differ, over the residuals' variance.

    That is about the variance which the random split adds to an effect, over the effect's own.
    """
    rows = at_most(constants.PROBE_ROWS, task.with_response(np.arange(len(task.treated))))
    predictions = task.whole.link.mean(
        task.factual(np.array([fold.margins([member], rows)[0] for fold in folds]), rows)
    )
    squared_error = np.mean((predictions - task.whole.response[rows]) ** 2)
    return float(predictions.var(axis=0, ddof=1).mean() / (squared_error + 1e-12))
