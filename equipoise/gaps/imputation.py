"""Drawing values for the covariates' gaps, by chained equations (van Buuren 2018)."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401 - makes the next import possible
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression

from equipoise.data.cohort import Cohort
from equipoise.data.columns import Column, Levels, Numbers
from equipoise.data.study_columns import StudyColumns
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.least_squares import cross, gram, predict, solve
from equipoise.outcomes.outcome import Outcome

ROUNDS, DONORS = 5, 5
# With so many values of every column for each predictor, an arm is imputed by itself, so that effects may vary.
ROWS_PER_PREDICTOR = 5


class MeanMatching(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predictive mean matching (Little 1988): a gap takes the value of a row with nearly its prediction.

    The regression and the donors come from a bootstrap sample, so that imputations differ by what is not known of them.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, X: Floats, y: Floats) -> Self:
        self.random_ = np.random.default_rng([self.seed, len(y)])
        rows = self.random_.integers(len(y), size=len(y))
        # Ridge regression, without the checks that scikit-learn's would repeat for every column and round.
        copies, penalty = np.bincount(rows, minlength=len(y)).astype(np.float64), np.diag([0] + [1] * X.shape[1])
        self.coefficients_ = solve(gram(X, copies) + penalty, cross(X, copies * y))
        predictions = predict(X, self.coefficients_)[rows].round(9)
        order = pl.Series(predictions).arg_sort().to_numpy()
        self.predictions_, self.donors_ = predictions[order], y[rows[order]]
        return self

    def predict(self, X: Floats) -> Floats:
        wanted = predict(X, self.coefficients_).round(9)
        first, end = (self.predictions_.searchsorted(wanted, side) for side in ("left", "right"))
        slack = np.maximum(DONORS + 1 - (end - first), 0) // 2
        places = self.random_.integers(np.maximum(first - slack, 0), np.minimum(end + slack, len(self.donors_)))
        return np.asarray(self.donors_[places])


def impute(cohort: Cohort, outcomes: list[Outcome], random: np.random.Generator) -> StudyColumns:
    """The cohort's columns with one draw for each gap, given the other covariates, the arm and the outcomes."""
    columns, arms = cohort.columns, cohort.sample.arms
    names = [name for name in sorted(columns.covariates) if not columns.covariates[name].missing[cohort.rows].all()]
    known: list[Column] = [
        *(Numbers(outcome.name, np.where(outcome.observed, outcome.values, np.nan)) for outcome in outcomes),
        *filter(None, [columns.weight, columns.score]),
        Numbers("arm", columns.arm_codes.astype(np.float64)),
    ]
    variables = [columns.covariates[name] for name in names] + known
    fewest = min((~columns.covariates[name].missing[cohort.rows[arm]]).sum() for name in names for arm in arms)
    apart = fewest >= ROWS_PER_PREDICTOR * (len(cohort.sample.predictors.terms) + len(known))
    values: dict[str, Any] = {name: columns.covariates[name].values.copy() for name in names}
    for rows in [cohort.rows[arm] for arm in arms] if apart else [cohort.rows]:
        for name, drawn in zip(names, _draw([each.take(rows) for each in variables], random), strict=False):
            values[name][rows] = drawn
    completed = {
        name: replace(column, values=values[name], imputed=column.missing) if name in values else column
        for name, column in columns.covariates.items()
    }
    return replace(columns, covariates=completed)


def _draw(variables: list[Column], random: np.random.Generator) -> list[Floats | Codes]:
    """Numbers first, beside the categories as they are with a level for a gap; then each category, given all else."""
    blocks = [_standardised(each.values) if isinstance(each, Numbers) else _dummies(each.values) for each in variables]
    ends = np.cumsum([block.shape[1] for block in blocks])[:-1]
    to_draw = sum(isinstance(each, Numbers) and bool(each.missing.any()) for each in variables)
    imputer = IterativeImputer(
        MeanMatching(int(random.integers(2**32))),
        max_iter=ROUNDS if to_draw > 1 else 1,
        tol=0,
        skip_complete=True,
        keep_empty_features=True,
    )
    # A chain of random draws never settles, and is not meant to.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        blocks = np.hsplit(imputer.fit_transform(np.hstack(blocks)), ends)
        drawn = []
        for place, variable in enumerate(variables):
            if not variable.missing.any() or variable.missing.all():
                drawn.append(variable.values)
            elif isinstance(variable, Numbers):
                drawn.append(_donors_values(variable, blocks[place][:, 0]))
            else:
                drawn.append(_draw_levels(variable, np.hstack(blocks[:place] + blocks[place + 1 :]), random))
                blocks[place] = _dummies(drawn[-1])
    return drawn


def _standardised(values: Floats) -> Floats:
    seen = values[~np.isnan(values)]
    return (values[:, None] - seen.mean()) / (seen.std() or 1) if seen.size else values[:, None]


def _dummies(codes: Floats | Codes) -> Floats:
    return np.asarray(codes[:, None] == np.unique(codes), np.float64)


def _donors_values(variable: Numbers, standardised: Floats) -> Floats:
    """Exactly as the donors have them, which undoing the standardisation would not give."""
    seen = ~variable.missing
    donors, first = np.unique(standardised[seen], return_index=True)
    return np.where(seen, variable.values, variable.values[seen][first][donors.searchsorted(standardised)])


def _draw_levels(variable: Levels, others: Floats, random: np.random.Generator) -> Codes:
    """By multinomial logistic regression on a bootstrap sample."""
    seen, values = np.flatnonzero(~variable.missing), variable.values.copy()
    rows = random.choice(seen, len(seen))
    if np.ptp(values[rows]) == 0:
        return np.where(variable.missing, values[rows[0]], values)
    model = LogisticRegression().fit(others[rows], values[rows])
    chances = model.predict_proba(others[variable.missing])
    values[variable.missing] = model.classes_[random.multinomial(1, chances).argmax(axis=1)]
    return values
