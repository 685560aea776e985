"""Outcomes that happen or do not. An arm's mean is its risk."""

from collections.abc import Iterator

import numpy as np

from api_schemas.result import Effect, Ratio
from api_schemas.spec import OutcomeSpec
from equipoise.data.columns import Levels, read_binary
from equipoise.data.raw_column import RawColumn
from equipoise.design.design import Design
from equipoise.diagnostics.finding import Finding
from equipoise.inference.estimates import Estimates
from equipoise.inference.ratios import ratio_to_control
from equipoise.numerics.links import log_odds
from equipoise.outcomes.outcome import Family, Outcome

FEW_EVENTS = 5


def _read(raw: RawColumn, spec: OutcomeSpec) -> Levels:
    return read_binary(raw, "outcome_value", spec.value)


def _ratios(outcome: Outcome, means: Estimates, arm: int, alpha: float) -> dict[str, Ratio]:
    risks = means.values
    if risks.min() <= 1e-12:
        return {}
    ratios = dict.fromkeys(("risk_ratio", "mean_ratio"), ratio_to_control(means, np.log(risks), 1 / risks, arm, alpha))
    if risks.max() < 1 - 1e-12:
        ratios["odds_ratio"] = ratio_to_control(means, log_odds(risks), 1 / (risks * (1 - risks)), arm, alpha)
    return ratios


def _as_risk_ratios(outcome: Outcome, effect: Effect) -> list[float] | None:
    ratio = effect.risk_ratio
    return [value or 1e-100 for value in (ratio.estimate, *ratio.ci)] if ratio else None


def _check(outcome: Outcome, effect: Effect, design: Design) -> Iterator[Finding]:
    used = (design.weights > 0) & outcome.observed
    fewest = min((outcome.values[arm][used[arm]] == value).sum() for arm in design.sample.arms for value in (0, 1))
    if fewest < FEW_EVENTS:
        message = f"One arm has only {fewest} rows with, or without, the event, so the interval is rough."
        yield Finding("caution", "few_events", f"{message} More data would help.")
    if not all(-1e-9 <= risk <= 1 + 1e-9 for risk in (effect.mean_treated, effect.mean_control)):
        message = "An estimated risk lies outside 0 to 1. Try outcome_model 'none', or trim."
        yield Finding("unreliable", "risk_out_of_range", message)


FAMILY = Family(read=_read, is_probability=True, ratios=_ratios, as_risk_ratios=_as_risk_ratios, check=_check)
