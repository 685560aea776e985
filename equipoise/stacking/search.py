"""A search for the few products of lines, steps and hinges that explain a response.

It follows MARS (Friedman 1991), with steps as well as hinges. In each round, quick scans propose
terms and exact stepwise regression decides. A term must beat what the best of so many would gain by chance.
"""

import numpy as np

from equipoise.arrays import Floats
from equipoise.regression import solve
from equipoise.stacking.knots import Grid, scan
from equipoise.stacking.products import KINDS, LINEAR, Factor, Product, evaluate
from equipoise.stacking.stepwise import stepwise

MAX_DEGREE = 3
MAX_PARENTS = 22
MAX_COLUMNS = 24
MAX_ROUNDS = 8
MAX_PRODUCTS = 100
NEW_PER_ROUND = 30
# What choosing a knot gains by chance, in units of the noise variance.
KNOT_COST = 4.0


class Search:
    """Weighted least squares on a changing list of products, which starts with the constant and `given`."""

    def __init__(self, grid: Grid, response: Floats, weights: Floats, given: list[Product]) -> None:
        self.grid, self.root = grid, np.sqrt(weights)
        self.response = response * self.root
        self.fixed = 1 + len(given)
        # The risk inflation criterion (Foster and George 1994): twice the log of the number of rivals.
        rivals = 2 * np.log(min(len(grid.values), 100))
        self.costs = np.array(
            [
                [2 + rivals * (0.4 + 0.6 * degree) + KNOT_COST * min(kind, 1) for kind in KINDS]
                for degree in range(MAX_DEGREE + 1)
            ]
        )
        # Products are first scanned at about 32 knots. `_variants` then finds the best of all.
        self.stride = max(1, grid.knots.shape[1] // 32)
        self._settle([(), *given], self._weighted([(), *given]))

    def run(self, ranked: list[int]) -> list[Product]:
        """`ranked` lists the columns, the most promising first."""
        for _ in range(MAX_ROUNDS):
            before = self.noise
            self._choose(self._new_terms(ranked) + self._variants())
            if len(self.response) * np.log(before / self.noise) < 3:
                break
        return self.products[self.fixed :]

    def _weighted(self, products: list[Product]) -> Floats:
        return evaluate(products, self.grid.values) * self.root

    def _settle(self, products: list[Product], columns: Floats) -> None:
        self.products, self.columns = products, columns
        self.inverse = inverse = solve(columns @ columns.T, np.eye(len(columns)))
        self.coefficients = inverse @ (columns @ self.response)
        self.strengths = self.coefficients**2 / np.diag(inverse)
        self.residual = self.response - self.coefficients @ columns
        left = float(self.residual @ self.residual + 1e-12 * (self.response @ self.response)) + 1e-200
        self.noise = left / max(len(self.residual) - len(columns), 1)

    def _scan(self, parents: list[Product], columns: list[int], residual: Floats, stride: int = 1) -> Floats:
        """The constant must be scanned alone."""
        grid, weighted = self.grid, self._weighted(parents)
        return scan(grid.values, grid.bins, grid.knots, np.array(columns), weighted, residual, not parents[0], stride)

    def _new_terms(self, ranked: list[int]) -> list[Product]:
        """Each is a single factor, or a factor times a promising column or a term of the model."""
        strongest = [self.products[index] for index in np.argsort(-self.strengths)]
        singles = self._scan([()], ranked, self.residual)
        promising = [ranked[index] for index in np.argsort(-singles[0, 0].max(axis=1))[:4]]
        used = [factor.column for product in strongest for factor in product]
        columns = list(dict.fromkeys([*used[: MAX_COLUMNS // 2], *promising, *used, *ranked]))[:MAX_COLUMNS]
        lines: list[Product] = [(Factor(column),) for column in columns[: MAX_PARENTS * 2 // 3]]
        curved = [product for product in strongest if 0 < len(product) < MAX_DEGREE and product not in lines]
        promise: dict[Product, float] = {}
        factors = (lines + curved)[:MAX_PARENTS]
        products = self._scan(factors, columns, self.residual, self.stride)
        # A scan ignores the model's other terms, so it understates gains, and most of all a second knot's.
        for parents, scanned, (gains, knots), credit in (([()], ranked, singles, 4), (factors, columns, products, 1)):
            gains = gains / self.noise * credit / self.costs[[len(parent) + 1 for parent in parents], None]
            bends = (1 + gains[..., 1:].argmax(axis=2)).tolist()
            for index, row in np.argwhere(gains.max(axis=2) > 0.5).tolist():
                for kind in (LINEAR, bends[index][row]):
                    factor = Factor(scanned[row], kind, knots.item(index, row, kind))
                    promise[_times(parents[index], factor)] = gains.item(index, row, kind)
        return sorted(promise, key=lambda product: -promise[product])[:NEW_PER_ROUND]

    def _variants(self) -> list[Product]:
        """The model's terms with one factor changed: a term was chosen before later ones had cleared the noise."""
        variants = []
        for index in range(self.fixed, len(self.products)):
            product = self.products[index]
            partial = self.residual + self.coefficients[index] * self.columns[index]
            for place, factor in enumerate(product):
                rest = product[:place] + product[place + 1 :]
                gains, knots = self._scan([rest], [factor.column], partial)[:, 0]
                kinds = {int(gains[0].argmax()), factor.kind} if rest else {int(gains[0].argmax())}
                variants += [_times(rest, Factor(factor.column, kind, float(knots[0, kind]))) for kind in sorted(kinds)]
                if factor.kind != LINEAR:
                    line = Factor(factor.column)
                    variants.append(_times(rest or (line,), line))
            # Two steps that each matter alone are the likeliest to matter together.
            steps = [other[0] for other in self.products[self.fixed : index] if len(other) == 1 and other[0].is_step]
            if len(product) == 1 and product[0].is_step:
                variants += [_times(product, step) for step in steps[:4] if step.column != product[0].column]
        return variants

    def _choose(self, proposed: list[Product]) -> None:
        pool = list(dict.fromkeys(self.products + proposed))
        columns = np.vstack([self.columns, self._weighted(pool[len(self.products) :]), self.response])
        costs = np.array(
            [self.costs[len(product), max((factor.kind for factor in product), default=0)] for product in pool]
        )
        # A term whose own part lives where the noise is large, or on an outlier, gains more by chance.
        duals, new = self.inverse @ self.columns, columns[len(self.products) : -1]
        squares = np.vstack([duals, new - (new @ self.columns.T) @ duals]) ** 2
        unevenness = squares @ self.residual**2 / (squares.sum(axis=1) * self.noise + 1e-300)
        rows = len(self.response)
        most = self.fixed + min(rows // 12, MAX_PRODUCTS)
        # The slight slope, and not rounding, decides between terms that gain the same.
        costs = costs * np.maximum(1, 0.6 * unevenness) + 1e-5 * np.arange(len(pool))
        inside = stepwise(columns @ columns.T, costs, self.fixed, len(self.products), rows, most)
        inside[: self.fixed] = True
        self._settle([product for product, kept in zip(pool, inside, strict=True) if kept], columns[:-1][inside])


def _times(product: Product, factor: Factor) -> Product:
    return tuple(sorted((*product, factor)))
