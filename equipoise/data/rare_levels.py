"""Pooling a category's rare levels, where one of them would separate the arms by chance."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from equipoise.data.arms import Arms
from equipoise.data.features import Features, Term, standardise
from equipoise.numerics.arrays import Codes

# A level is rare if the smallest arm expects fewer of its rows than this, and so has none at least once in 20.
RARE_EXPECTED = 3
# Past this share of the rows, pooling would give up too much of the adjustment.
MOST_POOLED = 0.2
POOLED = "(rare levels)"


def is_rare(rows: int, arms: Arms) -> bool:
    """Whether a level of so many rows could well lack an arm by chance."""
    return bool(rows * arms.sizes.min() < RARE_EXPECTED * arms.sizes.sum())


def pool_rare_levels(features: Features, arms: Arms, target_arm: int | None) -> tuple[Features, list[str]]:
    """A model's features with one term for such a covariate's rare levels, and the names of those covariates.

    A level that only the other arm has does a target arm no harm. A pool that still lacks an arm joins the reference.
    """
    rare: dict[str, dict[int, Codes]] = defaultdict(dict)
    for column, term in enumerate(features.terms):
        if term.level is not None and is_rare(round(term.centre * len(arms.codes)), arms):
            rare[term.name][column] = np.flatnonzero(features.values[:, column] > 0)

    def does_harm(rows: Codes) -> bool:
        present = np.bincount(arms.codes[rows], minlength=len(arms)) > 0
        return bool(not present.all() and (target_arm is None or present[target_arm]))

    harmful = {
        name: levels
        for name, levels in rare.items()
        if any(map(does_harm, levels.values())) and sum(map(len, levels.values())) <= MOST_POOLED * len(arms.codes)
    }
    gone = {column for levels in harmful.values() for column in levels}
    if not gone or len(gone) == len(features.terms):
        return features, []
    kept = features.select([column for column in range(len(features.terms)) if column not in gone])
    pools: list[tuple[Term, np.ndarray]] = []
    for name, levels in harmful.items():
        rows, values = np.concatenate(list(levels.values())), np.empty(len(arms.codes))
        in_pool = np.bincount(rows, minlength=len(values)) > 0
        if not does_harm(rows) and (pool := standardise(in_pool, values, name, POOLED, reference=False)):
            pools.append((pool, values))
    values = np.vstack([kept.values.T, *(values for _, values in pools)]).T
    return replace(kept, values=values, terms=kept.terms + [term for term, _ in pools]), list(harmful)
