"""Refusals that need the rows but no model, so that a service can make them at submission."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from api_schemas.errors import EquipoiseError, quoted
from api_schemas.limits import Limits
from equipoise.data.columns import Column, Levels
from equipoise.data.dropping import rows_to_drop
from equipoise.data.features import most_terms
from equipoise.data.study_columns import StudyColumns
from equipoise.numerics.arrays import Codes, Mask

MIN_ARM_ROWS = 5
# Overlap among so many rows of each arm settles that a covariate does not separate them.
GLANCE_ROWS = 1_000


@dataclass(frozen=True)
class CohortOptions:
    """As in a spec."""

    covariates: Sequence[str]
    terms: Sequence[Sequence[str]]
    outcome_covariates: Sequence[str]
    missing: str
    pools_rare_levels: bool
    target_arm: int | None
    seed: int
    limits: Limits


def usable_rows(columns: StudyColumns, options: CohortOptions) -> tuple[Codes, dict[str, Mask]]:
    """The rows to analyse, and why the others are dropped. Raises where no design is possible."""
    dropped = rows_to_drop(columns, options.missing)
    usable = np.ones(len(columns), bool)
    for rows in dropped.values():
        usable &= ~rows
    labels = columns.treatment.labels
    arms = [np.flatnonzero(usable & (columns.treatment.values == level)) for level in range(len(labels))]
    for label, arm in zip(labels, arms, strict=True):
        _check_arm(columns, label, arm, dropped)
    for name in options.covariates:
        column = columns.covariates[name]
        if not (usable & ~column.missing).any():
            detail = f"Column {quoted(name)} has no values in the usable rows, so it cannot be adjusted for."
            raise EquipoiseError("empty_column", detail, "covariates")
        for pair in combinations(arms, 2):
            if _separates(column, [arm[:GLANCE_ROWS] for arm in pair]) and _separates(column, list(pair)):
                detail = (
                    f"Column {quoted(name)} tells the arms apart perfectly, so no row has anyone to be compared with. "
                    "If it is an id, or a copy or a result of the treatment, take it out of the covariates."
                )
                raise EquipoiseError("covariate_separates_arms", detail, "covariates")
    kept = np.flatnonzero(usable)
    _check_size(columns, options.terms, len(kept), options.limits)
    return kept, dropped


def _check_arm(columns: StudyColumns, label: str, rows: Codes, dropped: dict[str, Mask]) -> None:
    if len(rows) < MIN_ARM_ROWS:
        losses = ", ".join(f"{mask.sum():,} for {reason}" for reason, mask in dropped.items())
        detail = (
            f"Arm {quoted(label)} of {quoted(columns.treatment.name)} has {len(rows)} usable rows, and each arm "
            f"needs at least {MIN_ARM_ROWS}." + (f" Rows dropped: {losses}." if losses else "")
        )
        raise EquipoiseError("arm_too_small", detail, "treatment")
    if columns.cluster and np.ptp(columns.cluster.values[rows]) == 0:
        detail = (
            f"All of arm {quoted(label)} is in one cluster of {quoted(columns.cluster.name)}, so the treatment's "
            "effect cannot be told from that cluster's."
        )
        raise EquipoiseError("too_few_clusters", detail, "cluster")


def _separates(column: Column, arms: list[Codes]) -> bool:
    first, second = (column.values[rows] for rows in arms)
    if isinstance(column, Levels):
        return not np.intersect1d(first, second).size
    gaps = [np.isnan(first), np.isnan(second)]
    if gaps[0].any() and gaps[1].any():
        return False
    first, second = first[~gaps[0]], second[~gaps[1]]
    return not (first.size and second.size) or bool(first.max() < second.min() or second.max() < first.min())


def _check_size(columns: StudyColumns, terms: Sequence[Sequence[str]], rows: int, limits: Limits) -> None:
    widths = {name: most_terms(column) for name, column in columns.covariates.items()}
    width = sum(widths.values()) + int(sum(np.prod([float(widths[name]) for name in term]) for term in terms))
    if width > limits.max_terms or width * rows > limits.max_cells:
        widest = max(widths, key=widths.__getitem__)
        detail = (
            f"The covariates and terms expand to {width:,} columns of {rows:,} rows ({quoted(widest)} gives "
            f"{widths[widest]:,}). The limits are {limits.max_terms:,} columns and {limits.max_cells:,} cells. "
            "Use fewer covariates, levels or terms."
        )
        raise EquipoiseError("too_many_terms", detail, "terms" if terms else "covariates")
