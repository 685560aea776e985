"""Outcomes that are quantities."""

import math

import polars as pl

from api_schemas.result import Effect, Ratio
from api_schemas.spec import OutcomeSpec
from equipoise.data.columns import Numbers, has_two_values_at_most, read_numbers
from equipoise.data.number_text import NumberText
from equipoise.data.raw_column import RawColumn
from equipoise.inference.contrast import Contrast
from equipoise.outcomes.outcome import Family, Outcome

# A difference of d standard deviations is about a risk ratio of exp(0.91 d) (VanderWeele and Ding 2017).
LOG_RISK_RATIO_PER_SD = 0.91


def _read(raw: RawColumn, spec: OutcomeSpec) -> Numbers | None:
    if spec.value is not None or not (raw.is_quantity() or NumberText.of(raw.counts["value"].cast(pl.String)).marks):
        return None
    numbers = read_numbers(raw)
    return None if has_two_values_at_most(numbers.values) else numbers


def _ratios(outcome: Outcome, contrast: Contrast) -> dict[str, Ratio]:
    return {"mean_ratio": contrast.ratio()} if min(outcome.known.min(), contrast.means.values.min()) >= 0 else {}


def _as_risk_ratios(outcome: Outcome, effect: Effect) -> list[float]:
    logs = (LOG_RISK_RATIO_PER_SD * value / outcome.sd for value in (effect.estimate, *effect.ci))
    return [math.exp(min(max(log, -300), 300)) for log in logs]


FAMILY = Family(read=_read, is_probability=False, ratios=_ratios, as_risk_ratios=_as_risk_ratios)
