"""Rows with no counterpart in the other arm."""

from collections.abc import Iterator

import numpy as np

from api_schemas.errors import listed
from equipoise.data.rare_levels import is_rare
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.overlap import MAX_EXTRAPOLATED_SHARE, advice_on_ids
from equipoise.diagnostics.verdict.evidence import NOTABLE_SHARE, DesignEvidence
from equipoise.numerics.weighted import mean

CERTAIN = 1e-6


def thin_overlap(evidence: DesignEvidence) -> Iterator[Finding]:
    """By the propensity score."""
    share = evidence.overlap.extrapolated_share
    if share > NOTABLE_SHARE:
        advice = advice_on_ids(evidence.cohort) or "Try trim 'crump' or another estimand."
        message = (
            f"{share:.0%} of the target population has nobody comparable in the other arm, so that part of the "
            f"effect rests on extrapolation. {advice}"
        )
        is_guesswork = share > MAX_EXTRAPOLATED_SHARE
        yield (
            Finding("unreliable", "no_overlap", message)
            if is_guesswork
            else Finding("caution", "thin_overlap", message)
        )


def levels_in_one_arm(evidence: DesignEvidence) -> Iterator[Finding]:
    """Apart from rare ones that the models pool or shrink."""
    sample, cohort = evidence.design.sample, evidence.cohort
    one_sided, alone = [], np.zeros(len(sample), bool)
    for column, term in enumerate(sample.covariates.terms):
        constant = evidence.differences.variances_before[:, column] < 1e-12
        if term.binary and constant.any():
            values = sample.covariates.values[:, column]
            rows = values != np.median(values[sample.arms[int(np.argmax(constant))]])
            borrows = evidence.outcome_model.is_flexible or term.name in cohort.pooled
            if evidence.design.target @ rows > 0 and not (borrows and is_rare(int(rows.sum()), sample.arms)):
                one_sided.append(term.label)
                alone |= rows
    if share := _share_that_counts(alone, evidence):
        message = (
            f"A value of {listed(one_sided, 5)} occurs in one arm only, so {share:.1%} of the target has no "
            "counterpart. Name the column in `exact` to leave those rows out, or try another estimand."
        )
        yield Finding("caution", "level_in_one_arm", message)


def separation(evidence: DesignEvidence) -> Iterator[Finding]:
    """Of a regression's scores."""
    scores = evidence.design.scores
    if scores.is_separated and (share := _share_that_counts(np.abs(scores.values - 0.5) > 0.5 - CERTAIN, evidence)):
        message = (
            f"For {share:.1%} of the target the treatment follows from the covariates with certainty, so its scores "
            "are 0 or 1. Trim, try method 'auto', or look for a covariate that is a result of the treatment."
        )
        yield Finding("caution", "separation", message)


def _share_that_counts(rows: np.ndarray, evidence: DesignEvidence) -> float:
    """Their share of the target, if an error of one SD in their outcomes would be half a standard error. Else 0."""
    sizes, share = evidence.sample_summary, mean(rows.astype(np.float64), evidence.design.target) if rows.any() else 0
    return share if share > min(NOTABLE_SHARE, np.sqrt(1 / sizes.treated.ess + 1 / sizes.control.ess) / 2) else 0
