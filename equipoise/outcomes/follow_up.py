"""Signs that an outcome is one half of a time to event, with its other half among the data's columns.

Nothing but its name tells a follow-up time from another number, so a column must be named like one and behave so too.
"""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError, quoted
from equipoise.data.column_names import Frame
from equipoise.data.raw_column import RawColumn
from equipoise.diagnostics.finding import Finding
from equipoise.numerics.arrays import Floats, Mask
from equipoise.outcomes.outcome import Outcome

UNIT = r"(days?|weeks?|months?|years?|yrs)"
TIME = re.compile(
    rf"follow|surv|tenure|duration|lifetime$|time$|^time( (to|in|{UNIT})\b|\d*$)|\b(fu|tte|pfs|t\dd\d+)\b|^fu(time|p)"
    rf"|^(days|weeks|months|years)$|{UNIT} (to|until|observed|active|at risk)\b|\b(os|dfs|rfs) {UNIT}"
)
EVENT = re.compile(r"event|status|death|dead|died|dth|cens|churn|recur|relapse|fail|arrest")
MOST_COMPANIONS = 6
# Of the rows without the event, this share was followed for less than three in four events took to happen.
CUT_SHORT = 0.15
# A time that this share of the rows has as its greatest was stopped there.
AT_THE_END = 0.1


def companions(names: list[str], used: list[str]) -> list[str]:
    """Those of the data's other columns that could be such a half."""
    taken = set(used)
    others = [name for name in names if name not in taken]
    times, events = ([name for name in others if pattern.search(_words(name))] for pattern in (TIME, EVENT))
    return list(dict.fromkeys(times[:MOST_COMPANIONS] + events[:MOST_COMPANIONS]))


def signs_of_censoring(outcome: Outcome, frame: Frame, candidates: list[str]) -> list[Finding]:
    """`frame` has the outcome's rows, and the columns `candidates`."""
    name = quoted(outcome.name)
    if outcome.event is not None:
        for other in (each for each in candidates if TIME.search(_words(each))):
            if share := _cut_short(_numbers(frame, other)[outcome.observed], outcome.known == 1):
                message = (
                    f"If {quoted(other)} is the time of follow-up, {share:.0%} of the rows without the event in {name} "
                    "were not followed long enough to have had it, and the risks are for no one period. Choose a "
                    "period, and analyse the event within it among rows that entered early enough to complete it."
                )
                return [Finding("caution", "censored_outcome", message)]
    elif TIME.search(_words(outcome.name)) and len(outcome.known) and outcome.known.min() >= 0:
        cause = None
        if (share := np.mean(outcome.known == outcome.known.max())) > AT_THE_END and len(np.unique(outcome.known)) > 12:
            cause = f"{share:.0%} of its rows end at {outcome.known.max():g}"
        for other in (each for each in candidates if EVENT.search(_words(each))):
            if 2 <= len(_column(frame, other).counts) <= 3:
                cause = f"{quoted(other)} seems to say which rows reached the event"
        if cause:
            message = (
                f"{name} looks like a time of follow-up: {cause}. Its mean is then the time observed, and not the time "
                "to the event. Choose a period that all rows could complete, and analyse the event within it."
            )
            return [Finding("caution", "censored_outcome", message)]
    return []


def _cut_short(times: Floats, events: Mask) -> float:
    """The share of the rows without the event that were followed too briefly, or 0 if it is no time of follow-up."""
    ended, censored = times[events & (times >= 0)], times[~events & (times >= 0)]
    if min(len(ended), len(censored)) < 10 or (times < 0).any():
        return 0
    # An event ends the follow-up, so its times are the shorter.
    if censored.mean() - ended.mean() < 2 * np.sqrt(censored.var() / len(censored) + ended.var() / len(ended)):
        return 0
    share = float(np.mean(censored < np.quantile(ended, 0.75)))
    return share if share > CUT_SHORT else 0


def _column(frame: Frame, name: str) -> RawColumn:
    cells = frame.lazy().select(pl.nth(frame.collect_schema().names().index(name))).collect().to_series()
    with suppress(EquipoiseError):
        return RawColumn(cells, "outcome", [])
    return RawColumn(pl.Series(dtype=pl.Float64).clear(len(cells)), "outcome", [])


def _numbers(frame: Frame, name: str) -> Floats:
    """NaN throughout if it holds anything else, dates too."""
    raw = _column(frame, name)
    with suppress(EquipoiseError):
        if raw.cells.dtype not in (pl.Date, pl.Datetime) and raw.is_quantity():
            return raw.floats()
    return np.full(len(raw.cells), np.nan)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower().strip()
