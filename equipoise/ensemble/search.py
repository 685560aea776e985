"""A search for the few products of lines, steps and hinges that explain a response.

It follows MARS (Friedman 1991), with steps as well as hinges. In each round, quick scans propose
terms and exact stepwise regression decides. A term must beat what the best of so many would gain by chance.
"""

import numpy as np

from equipoise.ensemble import constants
from equipoise.ensemble.constants import MAX_COLUMNS, MAX_DEGREE, MAX_PARENTS
from equipoise.ensemble.knots import SEARCHED_SHAPES, KnotGrid
from equipoise.ensemble.products import Factor, Product, Shape, evaluate
from equipoise.ensemble.stepwise import stepwise
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import inverse


class TermSearch:
    """Weighted least squares on a changing list of products, which starts with the constant and `given`."""

    def __init__(self, grid: KnotGrid, response: Floats, weights: Floats, given: list[Product]) -> None:
        self.grid, self.root_weights = grid, np.sqrt(weights)
        self.response = response * self.root_weights
        self.fixed = 1 + len(given)
        self.costs = _costs(len(grid.values))
        # Products are first scanned at a few knots. `_variants` then finds the best of all.
        self.stride = max(1, grid.knots.shape[1] // constants.COARSE_KNOTS)
        self._refit([(), *given], self._weighted([(), *given]))

    def run(self, ranked: list[int]) -> list[Product]:
        """The terms that it adds. `ranked` lists the columns, the most promising first."""
        for _ in range(constants.MAX_ROUNDS):
            before = self.noise
            self._choose(self._new_terms(ranked) + self._variants())
            if len(self.response) * np.log(before / self.noise) < constants.LEAST_ROUND_GAIN:
                break
        return self.products[self.fixed :]

    def _weighted(self, products: list[Product]) -> Floats:
        return evaluate(products, self.grid.values) * self.root_weights

    def _refit(self, products: list[Product], columns: Floats) -> None:
        self.products, self.columns, self.inverse = products, columns, inverse(columns @ columns.T)
        self.coefficients = self.inverse @ (columns @ self.response)
        self.residual = self.response - self.coefficients @ columns
        squared = float(self.residual @ self.residual + 1e-12 * (self.response @ self.response)) + 1e-200
        self.noise = squared / max(len(self.residual) - len(columns), 1)

    def _scan(self, parents: list[Product], columns: list[int], residual: Floats, stride: int = 1) -> Floats:
        """The constant must be scanned alone."""
        return self.grid.scan(columns, self._weighted(parents), residual, not parents[0], stride)

    def _new_terms(self, ranked: list[int]) -> list[Product]:
        """Each is a single factor, or a factor times a promising column or a term of the model."""
        strongest = [self.products[index] for index in np.argsort(-(self.coefficients**2) / np.diag(self.inverse))]
        singles = self._scan([()], ranked, self.residual)
        promising = [ranked[index] for index in np.argsort(-singles[0, 0].max(axis=1))[: constants.PROMISING_COLUMNS]]
        used = [factor.column for product in strongest for factor in product]
        columns = list(dict.fromkeys([*used[: MAX_COLUMNS // 2], *promising, *used, *ranked]))[:MAX_COLUMNS]
        lines: list[Product] = [(Factor(column),) for column in columns[: MAX_PARENTS * 2 // 3]]
        curved = [product for product in strongest if 0 < len(product) < MAX_DEGREE and product not in lines]
        factors = (lines + curved)[:MAX_PARENTS]
        # A scan ignores the model's other terms, so it understates gains, and most of all a second knot's.
        promise = self._promise([()], ranked, singles, constants.SINGLE_FACTOR_CREDIT)
        promise |= self._promise(factors, columns, self._scan(factors, columns, self.residual, self.stride), 1)
        return sorted(promise, key=lambda product: -promise[product])[: constants.NEW_PER_ROUND]

    def _promise(self, parents: list[Product], columns: list[int], scan: Floats, credit: float) -> dict[Product, float]:
        """Gain over cost, for the line and the best bent shape of each parent and column that is worth proposing."""
        gains = scan[0] / self.noise * credit / self.costs[[len(parent) + 1 for parent in parents], None]
        bent = (1 + gains[..., 1:].argmax(axis=2)).tolist()
        return {
            _times(parents[parent], Factor(columns[place], shape, scan.item(1, parent, place, shape))): gains.item(
                parent, place, shape
            )
            for parent, place in np.argwhere(gains.max(axis=2) > constants.PROPOSAL_SHARE).tolist()
            for shape in (Shape.LINE, bent[parent][place])
        }

    def _variants(self) -> list[Product]:
        """The model's terms with one factor changed: a term was chosen before later ones had cleared the noise."""
        variants = []
        for index in range(self.fixed, len(self.products)):
            product = self.products[index]
            partial = self.residual + self.coefficients[index] * self.columns[index]
            for place, factor in enumerate(product):
                rest = product[:place] + product[place + 1 :]
                gains, knots = self._scan([rest], [factor.column], partial)[:, 0, 0]
                shapes = {int(gains.argmax()), factor.shape} if rest else {int(gains.argmax())}
                variants += [
                    _times(rest, Factor(factor.column, shape, float(knots[shape]))) for shape in sorted(shapes)
                ]
                if factor.shape != Shape.LINE:
                    line = Factor(factor.column)
                    variants.append(_times(rest or (line,), line))
            # Two steps that each matter alone are the likeliest to matter together.
            steps = [other[0] for other in self.products[self.fixed : index] if len(other) == 1 and other[0].is_step]
            if len(product) == 1 and product[0].is_step:
                others = [step for step in steps[: constants.PAIRED_STEPS] if step.column != product[0].column]
                variants += [_times(product, step) for step in others]
        return variants

    def _choose(self, proposed: list[Product]) -> None:
        pool = list(dict.fromkeys(self.products + proposed))
        columns = np.vstack([self.columns, self._weighted(pool[len(self.products) :]), self.response])
        costs = np.array(
            [self.costs[len(product), max((factor.shape for factor in product), default=0)] for product in pool]
        )
        # A term whose own part lies where the noise is large, or on an outlier, gains more by chance.
        duals, new = self.inverse @ self.columns, columns[len(self.products) : -1]
        own_parts = np.vstack([duals, new - (new @ self.columns.T) @ duals]) ** 2
        local_noise = own_parts @ self.residual**2 / (own_parts.sum(axis=1) * self.noise + 1e-300)
        # The slight slope, and not rounding, decides between terms that gain the same.
        costs = costs * np.maximum(1, constants.LOCAL_NOISE_SHARE * local_noise) + 1e-5 * np.arange(len(pool))
        rows = len(self.response)
        most = self.fixed + min(rows // constants.ROWS_PER_PRODUCT, constants.MAX_PRODUCTS)
        inside = stepwise(columns @ columns.T, costs, self.fixed, len(self.products), rows, most)
        inside[: self.fixed] = True
        self._refit([product for product, kept in zip(pool, inside, strict=True) if kept], columns[:-1][inside])


def _costs(columns: int) -> Floats:
    """(degrees, shapes), after the risk inflation criterion (Foster and George 1994): twice the log of the rivals."""
    degree, shape = np.ogrid[: MAX_DEGREE + 1, :SEARCHED_SHAPES]
    rivals = (
        2 * np.log(min(columns, constants.MAX_RIVALS)) * (constants.RIVAL_BASE + constants.RIVAL_PER_DEGREE * degree)
    )
    return np.asarray(constants.TERM_COST + rivals + constants.KNOT_COST * (shape != Shape.LINE))


def _times(product: Product, factor: Factor) -> Product:
    return tuple(sorted((*product, factor)))
