"""A quick, flexible model of the outcome, to say what the imbalance that remains is worth.

It is a linear regression on the treatment and the predictors, plus a step function of each covariate and each product
of two that its residuals clearly show. The steps are fitted by backfitting (Hastie and Tibshirani 1990).
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from equipoise.data.cohort import Cohort
from equipoise.data.columns import Column, Levels
from equipoise.data.probe import Distinct
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.least_squares import cross, gram, inverse, predict, solve
from equipoise.numerics.weighted import divide, mean, totals

MIN_DF = 10
ROWS_PER_STEP, LEAST_STEPS, MOST_STEPS = 40, 4, 64
# Whole numbers may be codes, so each value gets a step too, if it has so many rows on average.
ROWS_PER_VALUE = 4
# The chance of adding any step function, or any product, to a regression that needs none.
FALSE_ALARM = 0.02
MOST_CURVES, MOST_PRODUCTS, PRODUCT_COLUMNS, SWEEPS = 10, 20, 40, 6


class _Steps(NamedTuple):
    cuts: Floats
    codes: Codes  # each row's step
    has_each_value: bool
    gain: float  # in Akaike's criterion


@dataclass(frozen=True)
class Curve:
    """A step function. A value on a cut goes up, and a gap has the last step."""

    cuts: Floats
    heights: Floats  # (cuts + 2,)
    # Whether it is of whole numbers whose neighbours say little of each other, as with the codes of a category.
    is_jagged: bool

    def of(self, column: Column) -> Floats:
        return self.heights[np.where(column.gaps, -1, np.searchsorted(self.cuts, column.values, side="right"))]


@dataclass(frozen=True)
class Prognosis:
    slopes: Floats  # (predictors,)
    products: dict[tuple[int, int], float]  # by the predictors' columns
    curves: dict[str, Curve]
    residual_variance: float
    variance: float  # of the outcome within the arms
    # By covariate: the variance that it alone explains.
    explained: dict[str, float]

    def worth(self, cohort: Cohort, loadings: Floats) -> dict[tuple[str, ...], float]:
        """sum(loadings * prognosis) over the sample's rows, by the covariate or the two that each part comes from."""
        x, terms = cohort.sample.predictors.values, cohort.sample.predictors.terms
        parts: dict[tuple[str, ...], float] = defaultdict(float)
        for term, part in zip(terms, self.slopes * (loadings @ x), strict=True):
            parts[term.name,] += part
        for (first, second), slope in self.products.items():
            parts[terms[first].name, terms[second].name] += slope * float((loadings * x[:, first]) @ x[:, second])
        for name, curve in self.curves.items():
            parts[name,] += float(loadings @ curve.of(cohort.columns.covariates[name].take(cohort.rows)))
        return parts


def fit_prognosis(cohort: Cohort, response: Floats, observed: Mask) -> Prognosis | None:
    """On the cohort's probe. None where there are too few rows to judge by. Both arrays have the sample's rows."""
    sample, seen = cohort.sample, observed[cohort.probe.rows]
    rows, terms = cohort.probe.rows[seen], sample.predictors.terms
    if len(rows) - len(terms) < MIN_DF:
        return None
    y, treated = response[rows], sample.treatment[rows]
    x = np.vstack([sample.predictors.values.T.take(rows, axis=1), treated]).T
    precision = inverse(gram(x, np.ones(len(y))))
    coefficients = precision @ cross(x, y)
    residuals = y - predict(x, coefficients)
    # What a cluster's rows share is no evidence of a curve.
    shared = residuals if sample.cluster is None else totals(sample.cluster[rows], residuals)
    design_effect = max(1, float(shared @ shared / (residuals @ residuals + 1e-300)))
    steps, strengths = _clear_steps(cohort, seen, residuals, design_effect), coefficients**2 / np.diag(precision)
    pairs = _clear_products(cohort, x[:, :-1], residuals, strengths[1:-1], design_effect)
    columns_of, levels = sample.predictors.columns_by_name(), {}
    heights = {name: np.zeros(len(each.cuts) + 2) for name, each in steps.items()}
    if steps or pairs:
        x = np.vstack([x.T, *(x[:, first] * x[:, second] for first, second in pairs)]).T
        # A line that is centred within each step does not vie with the steps, so a few sweeps are enough.
        for name, each in steps.items():
            if name in columns_of and terms[column := columns_of[name][0]].level is None:
                levels[name] = column, _means(each.codes, x[:, column], len(heights[name]))
                x[:, column] -= levels[name][1][each.codes]
                heights[name] += coefficients[1 + column] * levels[name][1]
        precision = inverse(gram(x, np.ones(len(y))))
        coefficients, residuals = _backfit(x, y, precision, steps, heights)
    explained = {name: float(heights[name][each.codes].var()) for name, each in steps.items()}
    for name, columns in sample.predictors.columns_by_name(first=1).items():
        own = coefficients[columns] @ solve(precision[np.ix_(columns, columns)], coefficients[columns])
        explained[name] = explained.get(name, 0) + float(own) / len(y)
    curves = {
        name: Curve(each.cuts, heights[name], each.has_each_value and _is_jagged(heights[name], each.codes))
        for name, each in steps.items()
    }
    for name, (column, means) in levels.items():
        curves[name].heights[:] -= coefficients[1 + column] * means
    df = len(y) - x.shape[1] - 1 - sum(len(each.cuts) for each in steps.values())
    return Prognosis(
        slopes=coefficients[1 : 1 + len(terms)],
        products=dict(zip(pairs, coefficients[2 + len(terms) :].tolist(), strict=True)),
        curves=curves,
        residual_variance=float(residuals @ residuals / max(df, MIN_DF)),
        variance=float(np.var(y - _means(sample.arms.codes[rows], y, 0)[sample.arms.codes[rows]])),
        explained=explained,
    )


def _backfit(
    x: Floats, y: Floats, precision: Floats, steps: dict[str, _Steps], heights: dict[str, Floats]
) -> tuple[Floats, Floats]:
    """The coefficients and the residuals. It moves `heights` in place."""
    for _ in range(SWEEPS if steps else 1):
        rest = y - sum(heights[name][each.codes] for name, each in steps.items())
        coefficients = precision @ cross(x, rest)
        residuals = rest - predict(x, coefficients)
        for name, each in steps.items():
            change = _means(each.codes, residuals, len(heights[name]))
            heights[name] += change
            residuals -= change[each.codes]
    return coefficients, residuals


def _is_jagged(heights: Floats, codes: Codes) -> bool:
    """Whether neighbouring steps differ by over half as much as any two do. Those with few rows count for little."""
    rows = np.bincount(codes, minlength=len(heights))[:-1]
    return bool(mean(np.diff(heights[:-1]) ** 2, np.minimum(rows[1:], rows[:-1]) + 1e-9) > heights[codes].var())


def _clear_steps(cohort: Cohort, seen: Mask, residuals: Floats, design_effect: float) -> dict[str, _Steps]:
    """For the covariates whose steps explain most."""
    found, noise = {}, design_effect * residuals @ residuals / len(residuals) + 1e-300
    for name, values in cohort.probe.covariates.items():
        is_category = isinstance(cohort.columns.covariates[name], Levels)
        if len(values.values) < 3 or (is_category and name not in cohort.pooled):
            continue
        candidates = []
        for starts in _step_starts(values, len(residuals), is_category):
            of_value = np.append(
                np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values.values))), len(starts)
            )
            codes = of_value[values.codes[seen]]
            statistic = float(_means(codes, residuals, 0) @ totals(codes, residuals) / noise)
            if chdtrc(len(starts) - 1, statistic) < FALSE_ALARM / len(cohort.probe.covariates):
                has_each_value = len(starts) == len(values.values) and values.are_whole
                candidates.append(_Steps(values.values[starts[1:]], codes, has_each_value, statistic - 2 * len(starts)))
        if candidates:
            found[name] = max(candidates, key=lambda candidate: candidate.gain)
    return {name: found[name] for name in sorted(found, key=lambda name: -found[name].gain)[:MOST_CURVES]}


def _step_starts(values: Distinct, rows: int, is_category: bool) -> list[Codes]:
    """One or two ways to cut, each as the places among the distinct values where steps start."""
    count, each = int(np.clip(rows // ROWS_PER_STEP, LEAST_STEPS, MOST_STEPS)), np.arange(len(values.values))
    if is_category or len(each) <= count:
        return [each]
    bands = (np.cumsum(values.counts) - values.counts / 2) * count // values.counts.sum()
    by_quantile = np.flatnonzero(np.diff(bands, prepend=-1))
    return [by_quantile, each] if ROWS_PER_VALUE * len(each) <= rows and values.are_whole else [by_quantile]


def _clear_products(
    cohort: Cohort, x: Floats, residuals: Floats, strengths: Floats, design_effect: float
) -> list[tuple[int, int]]:
    """Among the strongest columns, by the score test with a robust variance."""
    columns = np.argsort(-strengths, kind="stable")[:PRODUCT_COLUMNS]
    names = np.array([cohort.sample.predictors.terms[column].name for column in columns])
    leading = x[:, columns]
    weighted = leading * residuals[:, None]
    statistics = np.triu(divide((leading.T @ weighted) ** 2, (leading**2).T @ weighted**2) * (names[:, None] != names))
    first, second = np.unravel_index(np.argsort(-statistics.ravel(), kind="stable")[:MOST_PRODUCTS], statistics.shape)
    clear = chdtrc(1, statistics[first, second] / design_effect) < FALSE_ALARM / max(
        len(columns) * (len(columns) - 1) / 2, 1
    )
    return list(zip(columns[first[clear]].tolist(), columns[second[clear]].tolist(), strict=True))


def _means(codes: Codes, values: Floats, count: int) -> Floats:
    return divide(totals(codes, values, count), np.bincount(codes, minlength=count).astype(np.float64))
