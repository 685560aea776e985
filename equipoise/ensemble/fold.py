"""One split of the rows, and the models that are fitted on it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from equipoise.ensemble import constants
from equipoise.ensemble.products import Factor, Product
from equipoise.ensemble.ridge import Ridge, fit_ridge
from equipoise.ensemble.task import PredictionTask, chunks
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.thinning import at_most

Answer = TypeVar("Answer")
Member = Callable[["Fold"], Ridge]


class Fold:
    """Learns from `train` alone. It starts with the linear model, on which the other members build."""

    def __init__(self, task: PredictionTask, train: Codes, test: Codes) -> None:
        self.task, self.train, self.test = task, at_most(constants.TRAINING_ROWS, task.with_response(train)), test
        self.answers: dict[Callable[[Fold], Any], Any] = {}
        rows = task.training(self.train)
        self.lines: list[Product] = [(Factor(column),) for column in range(task.predictor_count)]
        level = float(rows.link.margin(rows.usual_mean()))
        self.linear = fit_ridge(rows, [(), *task.treatment], [self.lines], {(): level})
        t_squared = self.linear.t_squared()[-len(self.lines) :]
        # The columns, the most telling first; and the lines that are clear enough to have penalties of their own.
        self.ranked: list[int] = np.argsort(-t_squared, kind="stable").tolist()
        best = self.ranked[: min(len(self.train) // constants.ROWS_PER_CLEAR, constants.MAX_CLEAR)]
        self.clear = [self.lines[column] for column in best if t_squared[column] > constants.CLEAR_T_SQUARED]

    def once(self, step: Callable[["Fold"], Answer]) -> Answer:
        """A member's model, or other work that members share."""
        if step not in self.answers:
            self.answers[step] = step(self)
        answer: Answer = self.answers[step]
        return answer

    def least_squares(self, most: int) -> tuple[Codes, Floats, Floats]:
        """Some training rows, with the response and weights of a least-squares step from the linear model."""
        response, weights = self.task.training(self.train).linearised(self.linear.margin)
        part = at_most(most, np.arange(len(self.train)))
        return self.train[part], response[part], weights[part]

    def ridge(self, terms: list[Product], groups: list[list[Product]], directions: Floats | None = None) -> Ridge:
        """The lines and their products with the treatment, beside `terms`, each with its own penalty, and `groups`."""
        leading, treatment = self.ranked[: constants.MODIFIER_COLUMNS], self.task.treatment
        modifiers = [self.lines[column] + arm for arm in treatment for column in leading]
        groups = [self.lines, modifiers, *groups, *([product] for product in self.clear + terms)]
        start = dict(zip(self.linear.products, self.linear.coefficients, strict=True))
        return fit_ridge(self.task.training(self.train), [(), *treatment], groups, start, directions)

    def margins(self, members: Sequence[Member], rows: Codes) -> Floats:
        """(members, scenarios, rows)."""
        models, whole = [self.once(member) for member in members], self.task.whole
        parts = [[model.margins(part) for model in models] for part in map(self.task.scenarios, chunks(rows))]
        return np.asarray(np.minimum(np.concatenate(parts, axis=2), whole.link.ceiling(whole.response[self.train])))
