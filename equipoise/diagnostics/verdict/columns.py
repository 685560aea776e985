"""Columns that are not what the analysis takes them for."""

from collections.abc import Iterator

import numpy as np

from api_schemas.errors import listed, quoted
from equipoise.data.columns import Column, Numbers
from equipoise.data.probe import Distinct, distinct
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.suspect_values import as_typed, id_covariates, missing_value_codes
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence
from equipoise.numerics.arrays import Floats

RECODE = "If so, empty those cells, or name the code in the upload's na_values."
MOST_LISTED = 5
# Shares of the outcome's variance within the arms that the covariates explain. A strong baseline reaches about 0.9.
SUSPECT_R2, RESTATED_R2, IDENTITY_R2 = 0.95, 0.99, 0.9995
# The share of what the other covariates leave that the suspect explains; and that they all add to it at most.
SUSPECT_PARTIAL_R2, OTHERS_SHARE = 0.75, 0.1
LEAST_SIDE_ROWS = 15


def codes_in_covariates(evidence: DesignEvidence) -> Iterator[Finding]:
    """Those rows' true values are not adjusted for, and a code bends a linear fit for all the others."""
    cohort, found = evidence.cohort, []
    for name, values in cohort.probe.covariates.items():
        if codes := _codes(cohort.columns.covariates[name], values):
            found.append(f"{_either(codes)} in {quoted(name)}")
    if found:
        more = f"; and values in {len(found) - MOST_LISTED:,} more columns" * (len(found) > MOST_LISTED)
        message = f"These stand apart, and may be codes for a missing value: {'; '.join(found[:MOST_LISTED])}{more}."
        yield Finding("caution", "missing_value_code", f"{message} {RECODE}")


def codes_in_outcome(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """They are averaged as if they were amounts. One amid the other values may only be a common price."""
    column, known = evidence.outcome.column, evidence.outcome.known
    if codes := _codes(column, distinct(column.take(of_design.cohort.probe.rows))):
        message = f"In {quoted(column.name)}, {_either(codes)} stands apart, and may be a code for a missing value."
        is_extreme = min(codes) <= known.min() or max(codes) >= known.max()
        yield Finding("unreliable" if is_extreme else "caution", "missing_value_code", f"{message} {RECODE}")


def _codes(column: Column, found: Distinct) -> list[float]:
    if not isinstance(column, Numbers) or len(found.values) < 2:
        return []
    return missing_value_codes(found, np.fmin.reduce(column.values), np.fmax.reduce(column.values))


def _either(codes: list[float]) -> str:
    return " or ".join(map(as_typed, codes))


def ids_as_covariates(evidence: DesignEvidence) -> Iterator[Finding]:
    """At best an id adds noise. In a file that is sorted by arm or by outcome it gives that away."""
    if ids := id_covariates(evidence.cohort):
        message = (
            f"{listed(ids, MOST_LISTED)} looks like an id. If so, take it out of the covariates, and use it as "
            "`id_column` or, if it repeats, `cluster`."
        )
        yield Finding("caution", "id_as_covariate", message)


def repeated_units(evidence: DesignEvidence) -> Iterator[Finding]:
    """The clusters are a guess, which the user can settle."""
    if key := evidence.cohort.columns.repeated_in:
        message = (
            f"Rows that agree in {listed(key, MOST_LISTED)} share their arm far beyond chance, as one unit's rows "
            f"do, so they were analysed as {evidence.sample_summary.clusters:,} clusters. Set `cluster` to the column "
            "that names the unit, or remove the copies."
        )
        yield Finding("caution", "repeated_units", message)


def restated_outcome(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """A covariate that all but fixes the outcome, and leaves about as little effect as a copy of it would."""
    name, prognosis, effect = quoted(evidence.outcome.name), evidence.prognosis, evidence.effect
    advice = "If it was measured after the treatment, or derived from the outcome, take it out of the covariates."
    if cut := _cut_from_each_other(of_design, evidence):
        message = f"{quoted(cut)} and {name} fix each other at a threshold, which hides the effect. {advice}"
        yield Finding("unreliable", "covariate_restates_outcome", message)
    elif prognosis and prognosis.residual_variance < (1 - SUSPECT_R2) * prognosis.variance:
        left, explained = prognosis.residual_variance, prognosis.explained
        first, *others = sorted(explained, key=lambda name: -explained[name])
        r_squared, partial = 1 - left / prognosis.variance, explained[first] / (explained[first] + left + 1e-300)
        is_identity = r_squared > IDENTITY_R2
        is_alone = sum(explained[other] for other in others) < OTHERS_SHARE * prognosis.variance
        largest = max(abs(effect.unadjusted), evidence.outcome.sd)
        as_a_copy = abs(effect.estimate) <= 3 * effect.se + max(1.5 * (1 - partial), 1e-3) * largest
        if partial > SUSPECT_PARTIAL_R2 and (is_identity or is_alone) and as_a_copy:
            with_it = [other for other in others[:2] if explained[other] > OTHERS_SHARE * explained[first]]
            message = (
                f"{quoted(first)}{f', with {listed(with_it)},' * bool(with_it)} explains {r_squared:.1%} of the "
                f"variance of {name}, and leaves next to no effect, as a copy of the outcome would. {advice}"
            )
            yield Finding("unreliable" if r_squared > RESTATED_R2 else "caution", "covariate_restates_outcome", message)


def _cut_from_each_other(of_design: DesignEvidence, evidence: EffectEvidence) -> str | None:
    """A covariate of which a binary outcome is a threshold, or a binary one that is a threshold of the outcome."""
    probe, outcome = of_design.cohort.probe, evidence.outcome
    y, observed = outcome.values[probe.rows], outcome.observed[probe.rows]
    for name, found in probe.covariates.items():
        is_number = isinstance(of_design.cohort.columns.covariates[name], Numbers)
        if len(found.values) == 2 or (outcome.event is not None and is_number):
            seen = observed & (found.codes < len(found.values))
            codes = found.codes[seen].astype(np.float64)
            if _splits(y[seen], codes) if outcome.event is not None else _splits(codes, y[seen]):
                return name
    return None


def _splits(flags: Floats, values: Floats) -> bool:
    with_it, without = values[flags == 1], values[flags == 0]
    return min(len(with_it), len(without)) >= LEAST_SIDE_ROWS and bool(
        with_it.min() > without.max() or with_it.max() < without.min()
    )
