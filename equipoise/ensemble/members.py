"""The members of the stack. Each is a ridge regression on the lines, and on terms of its own."""

from collections import Counter
from itertools import combinations_with_replacement

import numpy as np

from equipoise.ensemble import constants
from equipoise.ensemble.fold import Fold, Member
from equipoise.ensemble.knots import make_grid
from equipoise.ensemble.network import learn_hinges
from equipoise.ensemble.products import Factor, Product, Shape, spline, with_directions
from equipoise.ensemble.ridge import Ridge
from equipoise.ensemble.search import TermSearch
from equipoise.ensemble.task import PredictionTask
from equipoise.numerics.arrays import Floats


def linear(fold: Fold) -> Ridge:
    return fold.linear


def adaptive(fold: Fold, *more: list[Product]) -> Ridge:
    """The terms that a search finds, the leading columns' squares and products, and the score's terms."""
    (terms, splines), pairs = fold.once(_searched_terms), _pairs(fold, fold.ranked[: constants.LEADING_COLUMNS])
    return fold.ridge(terms, [*splines, pairs, *_of_score(fold), *more])


def curved_effect(fold: Fold) -> Ridge:
    """`adaptive`, with an effect that is a parabola in the score. A spline would be guesswork where an arm is thin."""
    return adaptive(fold, [2 * (Factor(fold.task.predictor_count),) + arm for arm in fold.task.treatment])


def quadratic(fold: Fold) -> Ridge:
    """The squares and products of many numbers, for where each matters too little to be found."""
    has_knots = fold.task.grid.has_knots
    numbers = [column for column in fold.ranked if has_knots[column]]
    return fold.ridge([], [_pairs(fold, numbers[: constants.QUADRATIC_COLUMNS])])


def network(fold: Fold) -> Ridge:
    """Hinges along learnt directions."""
    directions, hinges = fold.once(_learnt_hinges)
    return fold.ridge([], [hinges, *_of_score(fold)], directions)


def oblique(fold: Fold) -> Ridge:
    """`network`, and a search along its main directions for the steps and products that hinges only come near."""
    directions, hinges = fold.once(_learnt_hinges)
    rows, response, weights = fold.least_squares(constants.SEARCH_ROWS)
    grid = make_grid(with_directions(fold.task.grid.values.take(rows, axis=1), directions))
    main = [hinge.column for (hinge,) in hinges[: constants.MAIN_DIRECTIONS]]
    found = TermSearch(grid, response, weights, fold.task.treatment + fold.clear).run(main)
    return fold.ridge(found, [hinges, *_of_score(fold)], directions)


USUAL: list[Member] = [linear, adaptive]
DENSE: list[Member] = [quadratic, network, oblique]


def on_trial(task: PredictionTask) -> list[list[Member]]:
    """These seldom help, so they join only after a trial. In each list, one is tried if the one before has joined."""
    is_wide = task.grid.has_knots.sum() > constants.LEADING_COLUMNS + len(task.treatment)
    return [[curved_effect] if task.treatment else [], [quadratic] if is_wide else [], [network, oblique]]


def _searched_terms(fold: Fold) -> tuple[list[Product], list[list[Product]]]:
    """Single terms, and splines that replace the pieces from which the search built one column's curve.

    The search is kept from the score, which would hide the terms that it sums.
    """
    (rows, response, weights), treatment = fold.least_squares(constants.SEARCH_ROWS), fold.task.treatment
    search = TermSearch(fold.task.grid.take(rows), response, weights, treatment + fold.clear)
    found = search.run([arm.column for (arm,) in treatment] + fold.ranked)
    own_column = {product: product[0].column for product in found if len({factor.column for factor in product}) == 1}
    pieces = Counter(own_column.values()).most_common(constants.SPLINE_COLUMNS)
    curved = [column for column, count in pieces if count > 1]
    kept = [term for term in found if own_column.get(term) not in curved or (len(term) == 1 and term[0].is_step)]
    return kept, [spline(column) for column in curved]


def _learnt_hinges(fold: Fold) -> tuple[Floats, list[Product]]:
    """Directions of (hinges, columns), the longest first, and the hinge along each."""
    (rows, response, weights), task = fold.least_squares(constants.TRAINING_ROWS), fold.task
    values, inputs = task.grid.values.take(rows, axis=1), fold.ranked[: constants.NETWORK_COLUMNS]
    penalty = constants.OUTCOME_PENALTY if task.treatment else constants.SCORE_PENALTY
    beside = values[[arm.column for (arm,) in task.treatment]]
    learnt, knots = learn_hinges(values[inputs], beside, response, weights, penalty)
    order, directions = np.argsort(-np.linalg.norm(learnt, axis=1)), np.zeros((len(learnt), len(values)))
    directions[:, inputs] = learnt[order]
    return directions, [
        (Factor(column, Shape.HINGE_UP, knot),) for column, knot in enumerate(knots[order], len(values))
    ]


def _pairs(fold: Fold, columns: list[int]) -> list[Product]:
    """Of the first columns, with at most about one product for four rows."""
    return list(combinations_with_replacement(map(Factor, columns[: int((len(fold.train) / 2) ** 0.5)]), 2))


def _of_score(fold: Fold) -> list[list[Product]]:
    """An outcome follows the score wherever treatment follows prognosis (Hahn, Murray and Carvalho 2020)."""
    line: Product = (Factor(fold.task.predictor_count),)
    return [group for arm in fold.task.treatment for group in ([line], [line + arm], spline(line[0].column))]
