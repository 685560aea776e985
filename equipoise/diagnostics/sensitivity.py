"""How strong a hidden confounder would have to be to explain the effect away."""

import math

from api_schemas.errors import quoted
from api_schemas.result import Effect, EValue, Robustness
from equipoise.diagnostics.linear_view import LinearView


def e_value(effect: Effect, outcome_sd: float) -> EValue | None:
    """VanderWeele and Ding (2017). A difference of d standard deviations counts as a risk ratio of exp(0.91 d)."""
    if effect.event is None:
        ratios = [math.exp(min(max(0.91 * value / outcome_sd, -300), 300)) for value in (effect.estimate, *effect.ci)]
    elif effect.risk_ratio:
        ratios = [value or 1e-100 for value in (effect.risk_ratio.estimate, *effect.risk_ratio.ci)]
    else:
        return None

    def needed(ratio: float) -> float:
        ratio = max(ratio, 1 / ratio)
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
    return EValue(estimate=for_estimate, ci=for_interval, meaning=meaning)


def robustness(effect: Effect, view: LinearView) -> Robustness:
    """Cinelli and Hazlett (2020), with this analysis's estimate and interval in place of the regression's."""

    def needed(bias: float) -> float:
        f_squared = (bias * view.treatment_sd / view.outcome_sd) ** 2
        return 2 / (1 + math.sqrt(1 + 4 / f_squared)) if f_squared else 0.0

    value = needed(effect.estimate)
    name, (r2_treatment, r2_outcome) = max(view.partial_r2.items(), key=lambda item: item[1][0] * item[1][1])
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
