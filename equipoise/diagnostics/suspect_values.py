"""Numbers that are no quantities: codes for a missing value, and ids."""

import re

import numpy as np

from equipoise.data.cohort import Cohort
from equipoise.data.columns import Numbers
from equipoise.data.probe import Distinct
from equipoise.numerics.arrays import Codes, Floats

CODE = re.compile(r"-?(9+(\.9+)?|9+[5-8]|7+|8+|6{2,})|-[1-6]")
MOST_CODES = 4
# A code lies beyond the other values, past an empty stretch that should hold at least so many rows.
LEAST_SURPRISE = 5
# Or, among many values, it has so many times the rows of any other but 0.
SPIKE, SPIKE_VALUES, SPIKE_ROWS = 5, 20, 10
ID_NAME = re.compile(r"(^|[\W_])(id|ID|Id|uid|key|seqn|mrn)$|[a-z](Id|ID)$|^(pt|pat|patient|subj|subject|user|case)id$")
# Whole numbers are an id if none repeats, where chance would have repeated so many.
LEAST_TIES_MISSED = 10


def missing_value_codes(found: Distinct, lowest: float, highest: float) -> list[float]:
    """Such as 999 or -99. `found` may be of some rows only, so the extremes of all are given too."""
    values, counts = found.values, found.counts
    if len(values) and lowest < values[0]:
        values, counts = np.append(lowest, values), np.append(1, counts)
    if len(values) and highest > values[-1]:
        values, counts = np.append(values, highest), np.append(counts, 1)
    if len(values) < 3:
        return []
    codes = _beyond(values, counts, 1) + _beyond(values[::-1], counts[::-1], -1)
    if len(values) >= SPIKE_VALUES:
        rows = np.where(values == 0, 0, counts)
        value, (second, most) = values[rows.argmax()], np.partition(rows, -2)[-2:]
        if most >= max(SPIKE_ROWS, SPIKE * second) and _is_code(value) and not 0 < value < 10:
            codes.append(float(value))
    return sorted(set(codes))


def _beyond(values: Floats, counts: Codes, side: int) -> list[float]:
    """The codes at the end of these values, which run upwards for a side of 1 and downwards for -1."""
    found: list[float] = []
    for size in range(1, min(MOST_CODES, len(values) - 2) + 1):
        nearest, regular, rows = values[-size], values[:-size], counts[-size:].max()
        if side * nearest <= 0 or not _is_code(nearest):
            break
        gap, step = abs(nearest - regular[-1]), np.median(np.abs(np.diff(regular[-1_000:])))
        is_far = gap >= abs(regular[-1] - regular[0]) and abs(nearest) > 10
        is_apart = rows >= 3 and min(rows, counts[-size - 1]) * (gap / step - 1) >= LEAST_SURPRISE
        # Engines have 4, 6 or 8 cylinders, and prices end in 9.
        is_natural = (values[-1] in (7, 8) and gap < 3) or (side < 0 and regular[-1] < 0 and abs(nearest) < 10)
        if (is_far or is_apart) and not is_natural and np.mean(np.floor(regular) % 10 == 9) < 0.5:
            found = values[-size:].tolist()
    return found


def as_typed(value: float) -> str:
    """A fraction gets seven digits, as it may have passed through single precision."""
    return f"{value:.0f}" if value == round(value) else f"{value:.7g}"


def _is_code(value: float) -> bool:
    return bool(CODE.fullmatch(as_typed(value)))


def id_covariates(cohort: Cohort) -> list[str]:
    """Whole numbers that never repeat: where chance would have repeated some, or under the name of an id."""
    ids = []
    for name, found in cohort.probe.covariates.items():
        column, count = cohort.columns.covariates[name], len(found.values)
        if not isinstance(column, Numbers) or count < 2 * LEAST_TIES_MISSED or not found.are_whole:
            continue
        expected_ties = count**2 / (2 * (np.ptp(found.values) + 1))
        if (found.counts.max() == 1 and expected_ties >= LEAST_TIES_MISSED) or (
            ID_NAME.search(name) and 20 * count >= len(found.codes)
        ):
            ids.append(name)
    return ids
