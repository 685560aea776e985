"""Refusals that need the rows but no model, so that a service can make them at submission."""

import numpy as np

from api_schemas.errors import EquipoiseError, quoted
from api_schemas.limits import Limits
from api_schemas.spec import Spec
from equipoise.arrays import Codes, Mask
from equipoise.data.columns import Column, Levels
from equipoise.data.features import most_terms
from equipoise.data.table import Frame, Table, read_table, unusable_rows

MIN_ARM_ROWS = 5
# Overlap among so many rows of each arm settles that a covariate does not separate them.
GLANCE_ROWS = 1_000


def check(frame: Frame, spec: Spec, limits: Limits) -> int:
    """The number of usable rows."""
    return len(usable_rows(read_table(frame, spec, limits), spec, limits)[0])


def usable_rows(table: Table, spec: Spec, limits: Limits) -> tuple[Codes, dict[str, Mask]]:
    """The rows to analyse, and why the others are dropped. Raises where no analysis is possible."""
    dropped = unusable_rows(table, spec)
    usable = np.ones(len(table), bool)
    for rows in dropped.values():
        usable &= ~rows
    arms = [np.flatnonzero(usable & (table.treatment.values == code)) for code in (0, 1)]
    for label, arm in zip(table.treatment.labels, arms, strict=True):
        _check_arm(table, label, arm, dropped)
    for name in spec.covariates:
        column = table.covariates[name]
        if not (usable & ~column.missing).any():
            detail = f"Column {quoted(name)} has no values in the usable rows, so it cannot be adjusted for."
            raise EquipoiseError("empty_column", detail, "covariates")
        if _separates(column, [arm[:GLANCE_ROWS] for arm in arms]) and _separates(column, arms):
            detail = (
                f"Column {quoted(name)} tells the arms apart perfectly, so no row has anyone to be compared with. "
                "If it is a copy or a result of the treatment, take it out of the covariates."
            )
            raise EquipoiseError("covariate_separates_arms", detail, "covariates")
    kept = np.flatnonzero(usable)
    if table.outcome and np.ptp(table.outcome.values[kept]) == 0:
        detail = f"Column {quoted(table.outcome.name)} has one value in all usable rows, so no effect can show."
        raise EquipoiseError("outcome_single_value", detail, "outcome")
    _check_size(table, spec, len(kept), limits)
    return kept, dropped


def _check_arm(table: Table, label: str, rows: Codes, dropped: dict[str, Mask]) -> None:
    if len(rows) < MIN_ARM_ROWS:
        losses = ", ".join(f"{mask.sum():,} for {reason}" for reason, mask in dropped.items())
        detail = (
            f"Arm {quoted(label)} of {quoted(table.treatment.name)} has {len(rows)} usable rows, and each arm "
            f"needs at least {MIN_ARM_ROWS}." + (f" Rows dropped: {losses}." if losses else "")
        )
        raise EquipoiseError("arm_too_small", detail, "treatment")
    if table.cluster and np.ptp(table.cluster.values[rows]) == 0:
        detail = (
            f"All of arm {quoted(label)} is in one cluster of {quoted(table.cluster.name)}, so the treatment's "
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


def _check_size(table: Table, spec: Spec, rows: int, limits: Limits) -> None:
    widths = {name: most_terms(column) for name, column in table.covariates.items()}
    columns = sum(widths.values()) + int(sum(np.prod([float(widths[name]) for name in term]) for term in spec.terms))
    if columns > limits.max_terms or columns * rows > limits.max_cells:
        widest = max(widths, key=widths.__getitem__)
        detail = (
            f"The covariates and terms expand to {columns:,} columns of {rows:,} rows ({quoted(widest)} gives "
            f"{widths[widest]:,}). The limits are {limits.max_terms:,} columns and {limits.max_cells:,} cells. "
            "Use fewer covariates, levels or terms."
        )
        raise EquipoiseError("too_many_terms", detail, "terms" if spec.terms else "covariates")
