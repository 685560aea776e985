"""The three ridge models of one fold.

`linear` has main effects. `adaptive` adds the terms that a search finds, and the leading columns' squares,
products and products with the treatment. `smooth` has splines where `adaptive` has pieced a curve together.
For an outcome the treatment is one more column, whose own coefficient is never shrunk.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from equipoise.arrays import Codes, Floats, logit
from equipoise.stacking.problem import Problem, at_most, chunks
from equipoise.stacking.products import Factor, Product, bumps
from equipoise.stacking.ridge import Ridge, fit_ridge
from equipoise.stacking.search import Search

MODELS = ("linear", "adaptive", "smooth")
QUADRATIC_COLUMNS, MODIFIER_COLUMNS, SPLINE_COLUMNS = 12, 30, 6
# Rows that a model learns from, and that its terms are chosen on. More would cost time and gain little.
TRAINING_ROWS, SEARCH_ROWS = 150_000, 25_000


@dataclass(frozen=True)
class Fold:
    train: Codes
    test: Codes
    models: tuple[Ridge, Ridge, Ridge]

    def margins(self, problem: Problem, rows: Codes) -> Floats:
        """Models by versions by rows. None departs much further from the linear model than it did in training."""
        margins = np.concatenate([self._raw_margins(problem.versions(part)) for part in chunks(rows)], axis=2)
        # With many columns for its rows the linear model all but fits them, so training shows too little.
        linear = self.models[0]
        overfit = 4 * linear.margin.std() * len(linear.products) / len(self.train)
        for margin, model in zip(margins[1:], self.models[1:], strict=True):
            seen = model.margin - linear.margin
            slack = 0.1 * np.ptp(seen) + overfit
            margin[:] = margins[0] + np.clip(margin - margins[0], seen.min() - slack, seen.max() + slack)
        return margins

    def _raw_margins(self, versions: list[Floats]) -> Floats:
        margins = {
            model: [model.coefficients @ model.features(values) for values in versions] for model in set(self.models)
        }
        return np.array([margins[model] for model in self.models])


def fit_fold(problem: Problem, train: Codes, test: Codes) -> Fold:
    train = at_most(TRAINING_ROWS, train)
    task, width = problem.task(train), len(problem.grid.values)
    treatment: list[Product] = [(Factor(width - 1),)] if problem.arm_values else []
    lines: list[Product] = [(Factor(column),) for column in range(width - len(treatment))]
    level = logit(np.clip(task.response.mean(keepdims=True), 1e-4, 1 - 1e-4))[0] if task.binary else 0
    linear = fit_ridge(task, [(), *treatment], [lines], {(): level})
    response, weights = task.linearised(linear.margin)
    t_squared = linear.strengths()[-len(lines) :]
    ranked = np.argsort(-t_squared, kind="stable").tolist()
    clear = [lines[column] for column in ranked[: min(len(train) // 10, 100)] if t_squared[column] > 4]

    part = at_most(SEARCH_ROWS, np.arange(len(train)))
    search = Search(problem.grid.take(train[part]), response[part], weights[part], treatment + clear)
    found = search.run([arm[0].column for arm in treatment] + ranked)

    leading = [Factor(column) for column in ranked[: min(QUADRATIC_COLUMNS, int(len(train) ** 0.5))]]
    quadratic: list[Product] = list(combinations_with_replacement(leading, 2))
    modifiers = [lines[column] + arm for arm in treatment for column in ranked[:MODIFIER_COLUMNS]]

    def with_terms(terms: list[Product], splines: list[list[Product]]) -> Ridge:
        groups = [lines, modifiers, quadratic, *splines, *([product] for product in clear + terms)]
        return fit_ridge(task, [(), *treatment], groups, dict(zip(linear.products, linear.coefficients, strict=True)))

    smooth = adaptive = with_terms(found, [])
    own_column = {product: product[0].column for product in found if len({factor.column for factor in product}) == 1}
    if curved := [column for column, count in Counter(own_column.values()).most_common(SPLINE_COLUMNS) if count > 1]:
        kept = [term for term in found if own_column.get(term) not in curved or (len(term) == 1 and term[0].is_step)]
        smooth = with_terms(kept, [bumps(column) for column in curved])
    return Fold(train, test, (linear, adaptive, smooth))
