"""Effects as a result reports them."""

from dataclasses import dataclass

import numpy as np

from api_schemas.errors import quoted
from api_schemas.result import Effect, Textbook, Verdict
from equipoise.design.design import Design
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict import judge
from equipoise.inference.contrast import Contrast
from equipoise.inference.estimates import Estimates
from equipoise.inference.joint_tests import adjusted_p_values
from equipoise.inference.repeats import Inference
from equipoise.outcomes.outcome import Outcome


@dataclass(frozen=True, eq=False)
class JudgedEffect:
    effect: Effect
    contrast: Estimates  # of one value, for joint tests
    findings: list[Finding]  # the design's and its own


def describe_effect(outcome: Outcome, design: Design, contrast: Contrast, inference: Inference) -> Effect:
    """`outcome` has the sample's rows."""
    sample, means, arm, alpha = design.sample, contrast.means, contrast.arm, contrast.alpha
    estimate, se = float(contrast.difference.values[0]), float(contrast.difference.se[0])
    p_value = contrast.p_value() if _has_test(se, outcome) else None
    textbook = inference.textbook and inference.textbook.contrast(sample.arms.contrasts[[arm]])
    # A difference in risks lies between -1 and 1.
    widest = 1 if outcome.family.is_probability else np.inf
    return Effect(
        outcome=outcome.name,
        arm=sample.arms.labels[arm],
        negative_control=outcome.is_negative_control,
        estimand=design.population.estimand,
        estimate=estimate,
        se=se,
        se_method=means.method,
        ci=tuple(np.clip(contrast.interval(), min(-widest, estimate), max(widest, estimate))),
        z=None if p_value is None else estimate / se,
        p_value=p_value,
        significant=p_value is not None and p_value < alpha,
        textbook=textbook and _wald(textbook, outcome, alpha),
        mean_treated=means.values[arm],
        mean_control=means.values[sample.arms.control],
        unadjusted=sample.differences(outcome.values, sample.weight * outcome.observed)[arm],
        outcome_sd=outcome.sd,
        outcomes_missing=len(sample) - len(outcome.known),
        imputation=inference.imputation,
        event=outcome.event,
        **outcome.family.ratios(outcome, contrast),
    )


def _wald(difference: Estimates, outcome: Outcome, alpha: float) -> Textbook:
    se, tested = difference.se[0], _has_test(difference.se[0], outcome)
    return Textbook(
        se=se,
        ci=tuple(difference.intervals(alpha)[0]),
        z=difference.values[0] / se if tested else None,
        p_value=difference.p_values()[0] if tested else None,
    )


def _has_test(se: float, outcome: Outcome) -> bool:
    """Rounding noise is no standard error."""
    return se > 1e-13 * outcome.sd


def in_order(judged: list[JudgedEffect], outcomes: list[str]) -> list[JudgedEffect]:
    """Of these outcomes' names."""
    return [each for name in outcomes for each in judged if each.effect.outcome == name]


def judge_together(judged: list[JudgedEffect], alpha: float) -> tuple[list[Effect], Verdict]:
    """The effects with their adjusted p-values and verdicts, and the job's verdict.

    Negative controls are adjusted among themselves, so they neither cost the others power nor raise false alarms.
    """
    tested = [each for each in judged if each.effect.z is not None]
    adjusted: dict[JudgedEffect, float] = {}
    for are_controls in (False, True):
        together = [each for each in tested if each.effect.negative_control == are_controls]
        alone = np.array([each.effect.p_value for each in together])
        adjusted |= zip(together, adjusted_p_values([each.contrast for each in together], alone).tolist(), strict=True)
    effects, of_job = [], list(judged[0].findings)
    for each in judged:
        alarms = [_confounding(each.effect)] if each.effect.negative_control and adjusted.get(each, 1) < alpha else []
        own = {"p_value_adjusted": adjusted.get(each), "verdict": judge(each.findings + alarms)}
        effects.append(each.effect.model_copy(update=own))
        of_job += alarms
    return effects, judge(of_job)


def _confounding(effect: Effect) -> Finding:
    message = (
        f"The treatment cannot have changed {quoted(effect.outcome)}, yet its estimated effect is "
        f"{effect.estimate:.3g} ({effect.ci[0]:.3g} to {effect.ci[1]:.3g}). Confounding remains, and may bias the "
        "other effects too. Look for a covariate that is left out."
    )
    return Finding("caution", "negative_control_effect", message)
