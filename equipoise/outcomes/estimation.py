"""The target population's mean outcome under each arm."""

from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from api_schemas.methods import OutcomeModelRecord
from api_schemas.model_summary import ModelSummary
from equipoise.data.features import Features
from equipoise.design.design import Design
from equipoise.gaps.observation import fit_observation
from equipoise.inference.arm_means import ArmMeans
from equipoise.numerics.arrays import Floats
from equipoise.outcomes.outcome import Outcome
from equipoise.outcomes.outcome_fit import OutcomeFit
from equipoise.outcomes.weight_cap import weight_cap
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


@dataclass(frozen=True)
class EstimationOptions:
    model: OutcomeModelRecord
    cap_weights: bool
    seed: int


def estimate_means(
    outcome: Outcome, design: Design, predictors: Features, options: EstimationOptions, threads: Threads, stages: Stages
) -> tuple[ArmMeans, ModelSummary | None]:
    """The means, and what the outcome model fitted. `outcome` and `predictors` have the sample's rows."""
    sample = design.sample
    outcome.require_usable(sample.arms.codes, sample.arms.labels, design.weights > 0)
    observation = None if outcome.is_complete else fit_observation(outcome.observed, sample, threads)
    chance = observation.chance if observation else 1.0
    if module := options.model.module:
        fit = import_module(f"equipoise.outcomes.{module}").fit(
            outcome, design, predictors, options.seed, threads, stages
        )
        means, summary = _augmented_means(outcome, design, chance, fit, options.cap_weights), fit.summary
    else:
        means, summary = _weighted_means(outcome, design, chance), None
    if observation:
        in_chance = -means.weights * means.residuals / observation.chance
        means = replace(means, censoring_influence=observation.likelihood.influence_on(in_chance))
    return means, summary


def _weighted_means(outcome: Outcome, design: Design, chance: Floats | float) -> ArmMeans:
    """sum(w y / chance) / sum(w / chance) over each arm's observed rows (Hájek 1971)."""
    arms = design.sample.arms
    weights = arms.indicators * design.weights
    weights /= weights.sum(axis=1, keepdims=True)
    if outcome.is_complete:
        standing_for: Floats | float = 1.0
    else:
        standing_for = outcome.observed / chance
        standing_for = standing_for / arms.own((weights @ standing_for)[:, None])
    values = weights @ (outcome.values * standing_for)
    predictions = np.broadcast_to(values[:, None], weights.shape)
    residuals = (outcome.values - arms.own(predictions)) * standing_for
    target = design.target / design.target.sum()
    return ArmMeans(arms, values, target, weights, predictions, residuals, np.zeros((0, len(arms))), standing_for)


def _augmented_means(
    outcome: Outcome, design: Design, chance: Floats | float, fit: OutcomeFit, is_capped: bool
) -> ArmMeans:
    """The target's mean of m_a(x), plus sum(w (y - m_a(x)) / chance) over the arm's observed rows."""
    arms, target = design.sample.arms, design.target / design.target.sum()
    standing_for = outcome.observed / chance
    residuals = (outcome.values - arms.own(fit.predictions)) * standing_for
    weights = uncapped = arms.indicators * design.weights / design.target.sum()
    if is_capped and design.structure.may_be_capped:
        weights = np.minimum(uncapped, weight_cap(design))
    loadings = target - weights * standing_for
    return ArmMeans(
        arms=arms,
        values=fit.predictions @ target + weights @ residuals,
        target=target,
        weights=weights,
        predictions=fit.predictions,
        residuals=residuals,
        bias_allowance=(loadings * fit.plausible_error).sum(axis=1)[None],
        standing_for=standing_for,
        is_modelled=True,
        model_weights=fit.outcome_sensitivities(loadings) * chance,
        inflation=fit.inflation,
        capped_rows=int((weights < uncapped).sum()),
    )
