"""A quick, flexible model of the outcome, to say what the imbalance that remains is worth.

It is a linear regression on the treatment and the predictors, plus a step function of each covariate and each product
of two that its residuals clearly show. The steps are fitted by backfitting (Hastie and Tibshirani 1990).
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from equipoise.data.cohort import Cohort
from equipoise.diagnostics.curves import Curve, clear_curves
from equipoise.diagnostics.regression import MIN_DF
from equipoise.numerics.arrays import Floats, Mask
from equipoise.numerics.least_squares import cross, explained_by, gram, inverse, predict
from equipoise.numerics.weighted import divide, group_means, totals

# The chance of adding any step function, or any product, to a regression that needs none.
FALSE_ALARM = 0.02
MOST_PRODUCTS, PRODUCT_COLUMNS, SWEEPS = 20, 40, 6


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
    y, arms = response[rows], sample.arms.codes[rows]
    x = np.vstack([sample.predictors.values.T.take(rows, axis=1), sample.treatment[rows]]).T
    fit = _backfit(x, y, [])

    # What a cluster's rows share is no evidence of a curve.
    shared = fit.residuals if sample.cluster is None else totals(sample.cluster[rows], fit.residuals)
    squares = float(fit.residuals @ fit.residuals) + 1e-300
    design_effect = max(1, float(shared @ shared) / squares)
    curves = clear_curves(cohort, seen, fit.residuals, design_effect * squares / len(y), FALSE_ALARM)
    pairs = _clear_products(cohort, x, fit, design_effect)

    # A line that is centred within each step does not vie with the steps, so a few sweeps are enough.
    x = np.vstack([x.T, *(x[:, first] * x[:, second] for first, second in pairs)]).T if pairs else x
    lines = {column: curves[term.name] for column, term in enumerate(terms) if term.name in curves and not term.level}
    centres = {column: curve.means(x[:, column]) for column, curve in lines.items()}
    for column, curve in lines.items():
        x[:, column] -= centres[column][curve.steps]
        curve.heights[:] += fit.coefficients[1 + column] * centres[column]
    fit = _backfit(x, y, list(curves.values())) if curves or pairs else fit
    explained = {name: float(curve.fitted.var()) for name, curve in curves.items()}
    for name, columns in sample.predictors.columns_by_name(first=1).items():
        explained[name] = explained.get(name, 0) + explained_by(columns, fit.coefficients, fit.precision) / len(y)
    for column, curve in lines.items():
        curve.heights[:] -= fit.coefficients[1 + column] * centres[column]

    df = len(y) - len(fit.coefficients) - sum(len(curve.cuts) for curve in curves.values())
    return Prognosis(
        slopes=fit.coefficients[1 : 1 + len(terms)],
        products=dict(zip(pairs, fit.coefficients[2 + len(terms) :].tolist(), strict=True)),
        curves=curves,
        residual_variance=float(fit.residuals @ fit.residuals / max(df, MIN_DF)),
        variance=float(np.var(y - group_means(arms, y)[arms])),
        explained=explained,
    )


@dataclass(frozen=True)
class _Fit:
    coefficients: Floats
    precision: Floats  # the inverse of the cross-products
    residuals: Floats


def _backfit(x: Floats, y: Floats, curves: list[Curve]) -> _Fit:
    precision = inverse(gram(x, np.ones(len(y))))
    for _ in range(SWEEPS if curves else 1):
        rest = y - sum(curve.fitted for curve in curves)
        coefficients = precision @ cross(x, rest)
        residuals = rest - predict(x, coefficients)
        for curve in curves:
            change = curve.means(residuals)
            curve.heights[:] += change
            residuals -= change[curve.steps]
    return _Fit(coefficients, precision, residuals)


def _clear_products(cohort: Cohort, x: Floats, fit: _Fit, design_effect: float) -> list[tuple[int, int]]:
    """Among the strongest predictors, by the score test with a robust variance."""
    strengths = (fit.coefficients**2 / np.diag(fit.precision))[1:-1]
    columns = np.argsort(-strengths, kind="stable")[:PRODUCT_COLUMNS]
    names = np.array([cohort.sample.predictors.terms[column].name for column in columns])
    leading = x[:, columns]
    weighted = leading * fit.residuals[:, None]
    statistics = np.triu(divide((leading.T @ weighted) ** 2, (leading**2).T @ weighted**2) * (names[:, None] != names))
    first, second = np.unravel_index(np.argsort(-statistics.ravel(), kind="stable")[:MOST_PRODUCTS], statistics.shape)
    candidates = max(len(columns) * (len(columns) - 1) / 2, 1)
    clear = chdtrc(1, statistics[first, second] / design_effect) < FALSE_ALARM / candidates
    return list(zip(columns[first[clear]].tolist(), columns[second[clear]].tolist(), strict=True))
