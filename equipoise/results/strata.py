"""The table of strata."""

import numpy as np
import polars as pl

from equipoise.design.design import Design
from equipoise.inference.arm_means import ArmMeans
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.weighted import divide, totals
from equipoise.outcomes.outcome import Outcome


def strata_table(design: Design, strata: Codes) -> pl.DataFrame:
    """Each one's scores, sizes and share of the target."""
    arms, count = design.sample.arms, int(strata.max()) + 1
    # Rows in no stratum gather in a first slot, which is cut off.
    slots = strata + 1
    lowest, highest = np.full(count + 1, np.inf), np.full(count + 1, -np.inf)
    np.minimum.at(lowest, slots, design.scores.values)
    np.maximum.at(highest, slots, design.scores.values)
    sizes = np.bincount(arms.cell_of(slots), minlength=len(arms) * (count + 1)).reshape(-1, len(arms))[1:]
    return pl.DataFrame(
        {
            "stratum": np.arange(1, count + 1),
            "score_min": lowest[1:],
            "score_max": highest[1:],
            "n_treated": sizes[:, 0],
            "n_control": sizes[:, -1],
            "share": _by_stratum(strata, design.target) / design.target.sum(),
        }
    )


def effects_by_stratum(design: Design, strata: Codes, outcome: Outcome, means: ArmMeans) -> pl.DataFrame:
    """Of the first arm against the control. Weighted by the shares, the effects sum to the estimate."""
    arms, weight = means.arms, design.sample.weight
    cells = arms.cells(strata, weight)
    seen = cells if outcome.is_complete else arms.cells(strata, weight * outcome.observed)
    observed = np.where(seen.sizes > 0, seen.moments(outcome.values)[0], np.nan)
    contrast = arms.contrasts[0]
    # A plain difference in means is defined also where the target has no rows.
    effects = observed @ contrast
    if not means.is_plain:
        parts = means.target * (contrast @ means.predictions) + contrast @ means.weights * means.residuals
        shares = _by_stratum(strata, means.target)
        effects = np.where(shares > 0, divide(_by_stratum(strata, parts), shares), np.nan)
    errors = np.sqrt(divide(cells.moments(means.residuals)[1], cells.sizes - 1) @ contrast**2)
    figures = {"mean_treated": observed[:, 0], "mean_control": observed[:, -1], "effect": effects, "se": errors}
    return pl.DataFrame(figures, nan_to_null=True)


def _by_stratum(strata: Codes, values: Floats) -> Floats:
    return totals(strata + 1, values)[1:]
