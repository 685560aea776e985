"""The table of strata."""

import numpy as np
import polars as pl

from equipoise.adjustments.design import Design, cells_of
from equipoise.arrays import Codes, Floats, divide, totals
from equipoise.cells import make_cells
from equipoise.data.sample import Sample
from equipoise.effects.means import Means
from equipoise.effects.outcome_fit import own_arm


def strata_table(sample: Sample, scores: Floats, design: Design, strata: Codes, means: Means | None) -> pl.DataFrame:
    """The effects, weighted by the shares, sum to the estimate."""
    cells = make_cells(cells_of(strata, sample), sample.weight)
    count = len(cells.rows)
    # Rows in no stratum gather in a first slot, which is cut off.
    slots = strata + 1
    lowest, highest = np.full(count + 1, np.inf), np.full(count + 1, -np.inf)
    np.minimum.at(lowest, slots, scores)
    np.maximum.at(highest, slots, scores)
    shares = totals(slots, design.target)[1:] / design.target.sum()
    table = {
        "stratum": np.arange(1, count + 1),
        "score_min": lowest[1:],
        "score_max": highest[1:],
        "n_treated": cells.rows[:, 0],
        "n_control": cells.rows[:, 1],
        "share": shares,
    }
    if means:
        observed = cells.moments(means.residuals + own_arm(sample, means.predictions))[0]
        parts = means.target * (means.predictions[0] - means.predictions[1])
        parts += (means.weights[0] - means.weights[1]) * means.residuals
        # Without a model the difference in means is defined also where the target has no rows.
        effects = observed[:, 0] - observed[:, 1]
        if means.through_model is not None:
            effects = np.where(shares > 0, divide(totals(slots, parts)[1:], shares), np.nan)
        errors = divide(cells.moments(means.residuals)[1], cells.sizes - 1)
        table |= {
            "mean_treated": observed[:, 0],
            "mean_control": observed[:, 1],
            "effect": effects,
            "se": np.sqrt(errors.sum(axis=1)),
        }
    return pl.DataFrame(table, nan_to_null=True)
