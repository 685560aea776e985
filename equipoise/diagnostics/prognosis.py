"""A quick, flexible model of the outcome, to say what the imbalance that remains is worth.

It is a linear regression on the treatment and the predictors, plus a step function of each covariate and each product
of two that its residuals clearly show. The steps are fitted by backfitting (Hastie and Tibshirani 1990).
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from equipoise.data.cohort import Cohort
from equipoise.data.columns import Column, Levels
from equipoise.data.probe import Distinct
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.least_squares import cross, gram, inverse, predict, solve
from equipoise.numerics.weighted import divide, totals

MIN_DF = 10
ROWS_PER_STEP, LEAST_STEPS, MOST_STEPS = 40, 4, 64
# Whole numbers may be codes, so each value gets a step too, if it has so many rows on average.
ROWS_PER_VALUE = 4
# The chance of adding any step function, or any product, to a regression that needs none.
FALSE_ALARM = 0.02
MOST_CURVES, MOST_PRODUCTS, PRODUCT_COLUMNS, SWEEPS = 10, 20, 40, 6


@dataclass(frozen=True)
class Curve:
    """A step function. A value on a cut goes up, and a gap has the last step."""

    cuts: Floats
    heights: Floats  # (cuts + 2,)
    variance: float
    has_each_value: bool

    @property
    def is_jagged(self) -> bool:
        """Whether neighbouring values say little of each other, as with the codes of a category."""
        heights = self.heights[:-1]
        return self.has_each_value and bool(np.mean(np.diff(heights) ** 2) > heights.var())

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
    if pairs := _clear_products(cohort, x[:, :-1], residuals, strengths[1:-1], design_effect):
        x = np.vstack([x.T, *(x[:, first] * x[:, second] for first, second in pairs)]).T
        precision = inverse(gram(x, np.ones(len(y))))
    heights = {name: np.zeros(len(cuts) + 2) for name, (cuts, _, _) in steps.items()}
    from_steps = np.zeros(len(y))
    for _ in range(SWEEPS if steps else len(pairs[:1])):
        coefficients = precision @ cross(x, y - from_steps)
        residuals = y - from_steps - predict(x, coefficients)
        for name, (cuts, codes, _) in steps.items():
            change = _means(codes, residuals, len(cuts) + 2)
            heights[name] += change
            from_steps, residuals = from_steps + change[codes], residuals - change[codes]
    curves = {
        name: Curve(cuts, heights[name], float(heights[name][codes].var()), has_each_value)
        for name, (cuts, codes, has_each_value) in steps.items()
    }
    df = len(y) - x.shape[1] - 1 - sum(len(curve.cuts) for curve in curves.values())
    explained = {name: curve.variance for name, curve in curves.items()}
    for name, columns in sample.predictors.columns_by_name(first=1).items():
        own = coefficients[columns] @ solve(precision[np.ix_(columns, columns)], coefficients[columns])
        explained[name] = explained.get(name, 0) + float(own) / len(y)
    return Prognosis(
        slopes=coefficients[1 : 1 + len(terms)],
        products=dict(zip(pairs, coefficients[2 + len(terms) :].tolist(), strict=True)),
        curves=curves,
        residual_variance=float(residuals @ residuals / max(df, MIN_DF)),
        variance=float(np.var(y - _means(sample.arms.codes[rows], y, 0)[sample.arms.codes[rows]])),
        explained=explained,
    )


def _clear_steps(
    cohort: Cohort, seen: Mask, residuals: Floats, design_effect: float
) -> dict[str, tuple[Floats, Codes, bool]]:
    """For the covariates whose steps explain most: the cuts, each row's step, and whether each value has its own."""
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
            statistic = _means(codes, residuals, 0) @ totals(codes, residuals) / noise
            if chdtrc(len(starts) - 1, statistic) < FALSE_ALARM / len(cohort.probe.covariates):
                has_each_value = len(starts) == len(values.values) and values.are_whole
                candidates.append((statistic - 2 * len(starts), values.values[starts[1:]], codes, has_each_value))
        if candidates:
            found[name] = max(candidates, key=lambda candidate: candidate[0])
    return {name: found[name][1:] for name in sorted(found, key=lambda name: -found[name][0])[:MOST_CURVES]}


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
