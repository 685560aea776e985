"""Cutting an outcome's tails."""

from dataclasses import replace

import numpy as np

from equipoise.data.columns import Numbers
from equipoise.data.raw_column import RawColumn
from equipoise.numerics.arrays import Mask
from equipoise.outcomes.outcome import Outcome


def winsorised(outcome: Outcome, raw: RawColumn, quantiles: float | tuple[float, float], in_arms: Mask) -> Outcome:
    """At those quantiles of the rows `in_arms`, linearly interpolated. One quantile is the upper."""
    if not isinstance(outcome.column, Numbers):
        raise raw.refusal("option_does_not_apply", "has two values, so there is no tail to winsorise.")
    values, seen = outcome.column.values, outcome.observed & in_arms
    if not seen.any():
        return outcome
    low, high = np.quantile(values[seen], quantiles if isinstance(quantiles, tuple) else (0, quantiles))
    if low == high:
        raise raw.refusal("outcome_single_value", f"is {high:g} throughout once winsorised. Cut it further out.")
    raised, lowered = (int(rows[seen].sum()) for rows in (values < low, values > high))
    moves = [f"{raised:,} values were raised to {low:.6g}"] * bool(raised) + [
        f"{lowered:,} values were lowered to {high:.6g}"
    ]
    raw.note("winsorised", f"is winsorised: {' and '.join(moves)}. Its effect is on the values so cut.")
    return replace(outcome, column=replace(outcome.column, values=values.clip(low, high)))
