"""How strong a hidden confounder would have to be to explain the effect away."""

import math

from api_schemas.errors import quoted
from api_schemas.result import Effect, EValue, Robustness, Sensitivity
from equipoise.design.design import Design
from equipoise.diagnostics.regression import OutcomeRegression
from equipoise.diagnostics.rosenbaum import rosenbaum_bounds
from equipoise.inference.arm_means import ArmMeans
from equipoise.outcomes.outcome import Outcome


def describe_sensitivity(
    effect: Effect,
    outcome: Outcome,
    design: Design,
    means: ArmMeans,
    regression: OutcomeRegression | None,
    alpha: float,
) -> Sensitivity:
    """Each measure that applies. `outcome` has the sample's rows."""
    sample, rosenbaum = design.sample, None
    # The bounds take the sets to be independent and whole, and their rows to count alike.
    simple = sample.cluster is None and not sample.is_weighted and outcome.is_complete
    if design.structure.has_matched_sets and design.sets is not None and simple:
        adjusted = outcome.values - means.predictions.mean(axis=0) if means.is_modelled else outcome.values
        rosenbaum = rosenbaum_bounds(sample, design.sets, design.target, adjusted, alpha)
    ratios = outcome.family.as_risk_ratios(outcome, effect)
    return Sensitivity(
        e_value=e_value(ratios) if ratios else None,
        rosenbaum=rosenbaum,
        robustness=robustness(effect, regression) if regression else None,
    )


def e_value(ratios: list[float]) -> EValue:
    """RR + sqrt(RR (RR - 1)) (VanderWeele and Ding 2017), from a risk ratio and the ends of its interval."""

    def needed(ratio: float) -> float:
        ratio = max(ratio, 1 / ratio) if ratio else math.inf
        return ratio + math.sqrt(ratio * (ratio - 1))

    estimate, low, high = ratios
    for_estimate, for_interval = needed(estimate), needed(min(max(1, low), high))
    interval = (
        f"and {for_interval:.2f} to bring its interval to no effect"
        if for_interval > 1
        else "and its interval already includes no effect"
    )
    meaning = (
        f"A hidden confounder would need a risk ratio of {for_estimate:.2f} with both the treatment and the "
        f"outcome, beyond the covariates, to explain the estimate away, {interval}."
    )
    if math.isinf(for_estimate):
        meaning = "One arm has no events, so the estimate has no E-value. " + (
            f"A hidden confounder would need a risk ratio of {for_interval:.2f} with both the treatment and the "
            "outcome, beyond the covariates, to bring the interval to no effect."
            if for_interval > 1
            else "The interval already includes no effect."
        )
    return EValue(estimate=for_estimate, ci=for_interval, meaning=meaning)


def robustness(effect: Effect, regression: OutcomeRegression) -> Robustness:
    """2 / (1 + sqrt(1 + 4 / f^2)), with f = estimate * treatment SD / outcome SD (Cinelli and Hazlett 2020).

    This analysis's estimate and interval stand in place of the regression's.
    """

    def needed(bias: float) -> float:
        f_squared = (bias * regression.treatment_sd / regression.outcome_sd) ** 2
        return 2 / (1 + math.sqrt(1 + 4 / f_squared)) if f_squared else 0.0

    value = needed(effect.estimate)
    name, (r2_treatment, r2_outcome) = max(regression.partial_r2.items(), key=lambda item: item[1][0] * item[1][1])
    meaning = (
        f"A hidden confounder would have to explain {value:.1%} of the remaining variance of both the treatment "
        f"and the outcome to bring the estimate to 0; the strongest covariate, {quoted(name)}, explains "
        f"{r2_treatment:.1%} and {r2_outcome:.1%}."
    )
    return Robustness(
        value=value,
        value_at_alpha=needed(min(max(0, effect.ci[0]), effect.ci[1])),
        strongest_covariate=name,
        r2_treatment=r2_treatment,
        r2_outcome=r2_outcome,
        meaning=meaning,
    )
