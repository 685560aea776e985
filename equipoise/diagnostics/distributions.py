"""How whole distributions differ between the arms: Kolmogorov-Smirnov distances and histograms."""

from dataclasses import replace

import numpy as np

from api_schemas.balance import Histogram
from equipoise.data.sample import Sample
from equipoise.numerics.arrays import Floats, Mask
from equipoise.runtime.compiled import compiled
from equipoise.runtime.threads import Threads

SHOWN_BINS = 32


class ArmShares:
    """Each row's share of its arm, before and after adjustment."""

    def __init__(self, sample: Sample, weights: Floats) -> None:
        self.treated_rows = sample.arms[0].stop
        self.shares = np.column_stack([sample.weight, weights])
        for arm in sample.arms:
            self.shares[arm] /= [sample.weight[arm].sum(), weights[arm].sum()]

    @property
    def after(self) -> Floats:
        return self.shares[:, 1]

    def compare(self, values: Floats) -> tuple[Floats, Histogram]:
        """The exact KS distance before and after, and a histogram.

        Sorting a long column is slow. Fine bins give the gap between the distribution functions at each
        edge and bound it inside each bin, and only the rows of bins that could beat the edges are sorted.
        """
        values = np.ascontiguousarray(values)
        low, high = values.min(), values.max()
        count = SHOWN_BINS * int(np.clip(len(values) // 1024, 1, 512))
        per_unit = count / (high - low) if high - low > 1e-200 else 0.0
        mass, mixed = _bin_masses(values, self.shares, self.treated_rows, low, per_unit, count)
        ending = np.cumsum(mass[:, 0] - mass[:, 1], axis=0)
        starting = ending - mass[:, 0] + mass[:, 1]
        widest = np.abs(ending).max(axis=0)
        doubtful = mixed & (np.maximum(starting + mass[:, 0], mass[:, 1] - starting) > widest).any(axis=1)
        rows = _rows_inside(values, doubtful, low, per_unit)
        rows = rows[np.argsort(values[rows])]
        inside = _widest_gaps(values, self.shares, self.treated_rows, rows, starting, low, per_unit)
        shown = mass.reshape(SHOWN_BINS, -1, 4).sum(axis=1).round(6).T.tolist()
        histogram = Histogram(
            edges=np.linspace(low, high, SHOWN_BINS + 1).tolist(),
            treated_before=shown[0],
            treated_after=shown[1],
            control_before=shown[2],
            control_after=shown[3],
        )
        return np.maximum(widest, inside), histogram


def compare_distributions(
    sample: Sample, weights: Floats, shares: ArmShares, threads: Threads
) -> dict[int, tuple[Floats, Histogram]]:
    """By column, for the covariates with more than two values, on their observed values. `shares` are of all rows."""
    x, terms = sample.covariates.values, sample.covariates.terms
    seen = sample.covariates.observed_by_column()
    continuous = [
        column
        for column, term in enumerate(terms)
        if not term.binary and (column not in seen or all(weights[arm] @ seen[column][arm] for arm in sample.arms))
    ]

    def compare(column: int) -> tuple[Floats, Histogram]:
        own = shares
        if column in seen:
            own = ArmShares(replace(sample, weight=sample.weight * seen[column]), weights * seen[column])
        return own.compare(x[:, column])

    return dict(zip(continuous, threads.map_columns(compare, continuous, len(x)), strict=True))


@compiled
def _bin_of(value: float, low: float, per_unit: float, count: int) -> int:
    return min(int((value - low) * per_unit), count - 1)


@compiled
def _bin_masses(
    values: Floats, shares: Floats, treated_rows: int, low: float, per_unit: float, count: int
) -> tuple[Floats, Mask]:
    """Bins by arms by (before, after), and which bins hold more than one value."""
    mass, latest, changes = np.zeros((count, 2, 2)), np.full(count, np.inf), np.zeros(count, np.int32)
    for row, value in enumerate(values):
        place, arm = _bin_of(value, low, per_unit, count), int(row >= treated_rows)
        mass[place, arm, 0] += shares[row, 0]
        mass[place, arm, 1] += shares[row, 1]
        changes[place] += value != latest[place]
        latest[place] = value
    return mass, changes > 1


@compiled
def _rows_inside(values: Floats, chosen: np.ndarray, low: float, per_unit: float) -> np.ndarray:
    rows, found = np.empty(len(values), np.intp), 0
    for row, value in enumerate(values):
        if chosen[_bin_of(value, low, per_unit, len(chosen))]:
            rows[found] = row
            found += 1
    return rows[:found]


@compiled
def _widest_gaps(
    values: Floats, shares: Floats, treated_rows: int, rows: np.ndarray, starting: Floats, low: float, per_unit: float
) -> Floats:
    widest, gap, current = np.zeros(2), np.zeros(2), -1
    for index, row in enumerate(rows):
        place = _bin_of(values[row], low, per_unit, len(starting))
        ends_tie = index + 1 == len(rows) or values[rows[index + 1]] != values[row]
        for stage in range(2):
            if place != current:
                gap[stage] = starting[place, stage]
            gap[stage] += shares[row, stage] if row < treated_rows else -shares[row, stage]
            if ends_tie:
                widest[stage] = max(widest[stage], abs(gap[stage]))
        current = place
    return widest
