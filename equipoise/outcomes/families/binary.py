"""Outcomes that happen or do not. An arm's mean is its risk."""

from collections.abc import Iterator

import numpy as np

from api_schemas.result import Effect, Ratio
from api_schemas.spec import OutcomeSpec
from equipoise.data.columns import Levels, read_binary
from equipoise.data.raw_column import RawColumn
from equipoise.design.design import Design
from equipoise.diagnostics.finding import Finding
from equipoise.inference.contrast import Contrast
from equipoise.outcomes.outcome import Family, Outcome

FEW_EVENTS = 5


def _read(raw: RawColumn, spec: OutcomeSpec) -> Levels:
    return read_binary(raw, "outcome_value", spec.value)


def _ratios(outcome: Outcome, contrast: Contrast) -> dict[str, Ratio]:
    of_risks = contrast.ratio(most=1)
    of_odds = contrast.ratio(lambda risks: risks / (1 - risks), most=1)
    return {"risk_ratio": of_risks, "mean_ratio": of_risks, "odds_ratio": of_odds}


def _as_risk_ratios(outcome: Outcome, effect: Effect) -> list[float] | None:
    ratio = effect.risk_ratio
    return [np.inf if value is None else value for value in (ratio.estimate, *ratio.ci)] if ratio else None


def _check(outcome: Outcome, effect: Effect, design: Design) -> Iterator[Finding]:
    used = (design.weights > 0) & outcome.observed
    fewest = min((outcome.values[arm][used[arm]] == value).sum() for arm in design.sample.arms for value in (0, 1))
    if fewest < FEW_EVENTS:
        message = f"An arm has under {FEW_EVENTS} rows with the event, or without it ({fewest}), so little is known."
        yield Finding("caution", "few_events", f"{message} More data would help.")
    if not all(-1e-9 <= risk <= 1 + 1e-9 for risk in (effect.mean_treated, effect.mean_control)):
        message = "An estimated risk lies outside 0 to 1. Try outcome_model 'none', or trim."
        yield Finding("unreliable", "risk_out_of_range", message)


FAMILY = Family(read=_read, is_probability=True, ratios=_ratios, as_risk_ratios=_as_risk_ratios, check=_check)
