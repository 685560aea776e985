"""Signs that an outcome is one half of a time to event, with its other half among the data's columns.

Nothing but its name tells a follow-up time from another number, so a column beside an event must be named like one and
behave so too.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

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
FOLLOW_UP = re.compile(r"follow ?up|^fu ?time|^time to\b|^survival (time|days|months|years)")
EVENT = re.compile(r"event|status|death|dead|died|dth|cens|churn|recur|relapse|fail|arrest")
MOST_COMPANIONS = 6
# Of the rows without the event, this share was followed for less than three in four events took to happen.
CUT_SHORT = 0.15
# A time that this share of the rows has as its greatest, among so many values, was stopped there.
AT_THE_END, MANY_VALUES = 0.1, 12
SCALE_ENDS = (1, 10, 100)


def companions(names: list[str], used: list[str]) -> list[str]:
    """Those of the data's columns that could be such a half. One that is `used` must be plainly named so."""
    taken = set(used)
    others = [name for name in names if name not in taken or FOLLOW_UP.search(_words(name))]
    times, events = ([name for name in others if pattern.search(_words(name))] for pattern in (TIME, EVENT))
    return list(dict.fromkeys(times[:MOST_COMPANIONS] + events[:MOST_COMPANIONS]))


def signs_of_censoring(outcome: Outcome, frame: Frame, candidates: list[str]) -> list[Finding]:
    """`frame` has the outcome's rows, and the columns `candidates`."""
    messages = (_as_a_time if outcome.event is None else _as_an_event)(outcome, frame, candidates)
    return [Finding("caution", "censored_outcome", message) for message in islice(messages, 1)]


def _as_an_event(outcome: Outcome, frame: Frame, candidates: list[str]) -> Iterator[str]:
    for other in (each for each in candidates if TIME.search(_words(each))):
        if share := _cut_short(_numbers(frame, other)[outcome.observed], outcome.known == 1):
            yield (
                f"If {quoted(other)} is the time of follow-up, {share:.0%} of the rows without the event in "
                f"{quoted(outcome.name)} were not followed for long enough, and the risks are for no one period. "
                "Choose a period, and analyse the event within it among rows that entered early enough to complete it."
            )


def _as_a_time(outcome: Outcome, frame: Frame, candidates: list[str]) -> Iterator[str]:
    times, is_named_so = outcome.known, TIME.search(_words(outcome.name))
    if not len(times) or times.min() < 0:
        return
    named = [each for each in candidates if is_named_so and EVENT.search(_words(each))]
    events = [quoted(each) for each in named if 2 <= len(_column(frame, each).counts) <= 3]
    causes = [f"{' or '.join(events)} seems to say which rows reached the event"] * bool(events)
    end = times.max()
    if (share := np.mean(times == end)) > AT_THE_END and len(np.unique(times)) > MANY_VALUES:
        # Scores crowd up against their ceiling, while events thin out before the end.
        thins_out = end not in SCALE_ENDS and np.median(times[times < end]) < end / 2
        causes += [f"{share:.0%} of its rows end at {end:g}"] * bool(is_named_so or thins_out)
    for cause in causes:
        yield (
            f"{quoted(outcome.name)} looks like a time of follow-up: {cause}. Its mean is then the time observed, and "
            "not the time to the event. Choose a period that all rows could complete, and analyse the event within it."
        )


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
