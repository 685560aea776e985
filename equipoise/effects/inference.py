"""Intervals, the z-test (Godfrey 2021, section 1.6), and ratios for a binary outcome."""

import numpy as np
from scipy.special import stdtr, stdtrit

from api_schemas.result import Effect, Ratio
from api_schemas.spec import Spec
from equipoise.arrays import Floats, logit
from equipoise.data.sample import Sample
from equipoise.data.study import Outcome
from equipoise.effects.means import Means
from equipoise.effects.variance import DIFFERENCE, Uncertainty


def describe_effect(sample: Sample, outcome: Outcome, found: Means, error: Uncertainty, spec: Spec) -> Effect:
    """The reference distribution is normal, or with clusters t on one less than their number."""
    means, covariance = found.values, error.covariance + np.outer(found.bias, found.bias)
    critical = -float(stdtrit(error.df, spec.alpha / 2))

    def se_of(gradient: Floats) -> float:
        return float(np.sqrt(max(float(gradient @ covariance @ gradient), 0)))

    def ratio(logs: Floats, slopes: Floats) -> Ratio:
        """By the delta method on the log scale."""
        centre, margin = logs @ DIFFERENCE, critical * se_of(slopes * DIFFERENCE)
        low, high = np.exp(np.minimum([centre - margin, centre + margin], 700))
        return Ratio(estimate=np.exp(centre), ci=(low, high))

    estimate, se = float(means @ DIFFERENCE), se_of(DIFFERENCE)
    # Rounding noise is no standard error: with one of 0 there is no test.
    z = estimate / se if se > 1e-13 * outcome.values.std() else None
    p_value = None if z is None else 2 * float(stdtr(error.df, -abs(z)))
    are_risks = outcome.event is not None and means.min() > 1e-12
    return Effect(
        estimand=spec.estimand,
        estimate=estimate,
        se=se,
        se_method=error.method,
        ci=(estimate - critical * se, estimate + critical * se),
        z=z,
        p_value=p_value,
        significant=p_value is not None and p_value < spec.alpha,
        mean_treated=means[0],
        mean_control=means[1],
        unadjusted=sample.difference(outcome.values, sample.weight),
        event=outcome.event,
        risk_ratio=ratio(np.log(means), 1 / means) if are_risks else None,
        odds_ratio=ratio(logit(means), 1 / (means * (1 - means))) if are_risks and means.max() < 1 - 1e-12 else None,
    )
