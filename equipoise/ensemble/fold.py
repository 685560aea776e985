"""The three ridge models of one fold.

`linear` has main effects. `adaptive` adds the terms that a search finds, and the leading columns' squares,
products and products with the treatment. `smooth` has splines where `adaptive` has pieced a curve together and,
for an outcome, one of the propensity score. The search is kept from the score, which would hide the terms that it sums.
For an outcome the treatment is one more column, whose own coefficient is never shrunk.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from equipoise.ensemble import constants
from equipoise.ensemble.products import Factor, Product, spline
from equipoise.ensemble.ridge import Ridge, fit_ridge
from equipoise.ensemble.search import TermSearch
from equipoise.ensemble.task import PredictionTask, chunks
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.links import log_odds
from equipoise.numerics.thinning import at_most

MODELS = ("linear", "adaptive", "smooth")


@dataclass(frozen=True)
class Fold:
    train: Codes
    test: Codes
    models: tuple[Ridge, Ridge, Ridge]

    def margins(self, task: PredictionTask, rows: Codes) -> Floats:
        """(models, scenarios, rows). None departs much further from the linear model than it did in training."""
        margins = np.concatenate([self._raw_margins(task.scenarios(part)) for part in chunks(rows)], axis=2)
        # With many columns for its rows the linear model all but fits them, so training shows too little.
        linear = self.models[0]
        overfit = constants.OVERFIT_SLACK * linear.margin.std() * len(linear.products) / len(self.train)
        for margin, model in zip(margins[1:], self.models[1:], strict=True):
            seen = model.margin - linear.margin
            slack = constants.EXTRAPOLATION_SLACK * np.ptp(seen) + overfit
            margin[:] = margins[0] + np.clip(margin - margins[0], seen.min() - slack, seen.max() + slack)
        return margins

    def _raw_margins(self, scenarios: list[Floats]) -> Floats:
        margins = {
            model: [model.coefficients @ model.features(values) for values in scenarios] for model in set(self.models)
        }
        return np.array([margins[model] for model in self.models])


def fit_fold(task: PredictionTask, train: Codes, test: Codes) -> Fold:
    """Learns from `train` alone."""
    train = at_most(constants.TRAINING_ROWS, task.with_response(train))
    rows, width = task.training(train), len(task.grid.values)
    treatment: list[Product] = [(Factor(width - 1),)] if task.arm_values else []
    lines: list[Product] = [(Factor(column),) for column in range(width - 2 * len(treatment))]
    level = log_odds(np.clip(rows.response.mean(keepdims=True), 1e-4, 1 - 1e-4))[0] if rows.binary else 0
    linear = fit_ridge(rows, [(), *treatment], [lines], {(): level})
    t_squared = linear.t_squared()[-len(lines) :]
    ranked = np.argsort(-t_squared, kind="stable").tolist()
    best = ranked[: min(len(train) // constants.ROWS_PER_CLEAR, constants.MAX_CLEAR)]
    clear = [lines[column] for column in best if t_squared[column] > constants.CLEAR_T_SQUARED]

    response, weights = rows.linearised(linear.margin)
    part = at_most(constants.SEARCH_ROWS, np.arange(len(train)))
    search = TermSearch(task.grid.take(train[part]), response[part], weights[part], treatment + clear)
    found = search.run([arm[0].column for arm in treatment] + ranked)

    leading = [Factor(column) for column in ranked[: min(constants.QUADRATIC_COLUMNS, int(len(train) ** 0.5))]]
    quadratic: list[Product] = list(combinations_with_replacement(leading, 2))
    modifiers = [lines[column] + arm for arm in treatment for column in ranked[: constants.MODIFIER_COLUMNS]]

    def with_terms(terms: list[Product], splines: list[list[Product]]) -> Ridge:
        groups = [lines, modifiers, quadratic, *splines, *([product] for product in clear + terms)]
        return fit_ridge(rows, [(), *treatment], groups, dict(zip(linear.products, linear.coefficients, strict=True)))

    smooth = adaptive = with_terms(found, [])
    own_column = {product: product[0].column for product in found if len({factor.column for factor in product}) == 1}
    pieces = Counter(own_column.values()).most_common(constants.SPLINE_COLUMNS)
    curved = [column for column, count in pieces if count > 1]
    of_score: list[list[Product]] = [[(Factor(width - 2),)], spline(width - 2)] if treatment else []
    if curved or of_score:
        kept = [term for term in found if own_column.get(term) not in curved or (len(term) == 1 and term[0].is_step)]
        smooth = with_terms(kept, [*map(spline, curved), *of_score])
    return Fold(train, test, (linear, adaptive, smooth))
