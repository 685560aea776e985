"""Rows with no counterpart in the other arm."""

from collections.abc import Iterator

import numpy as np

from api_schemas.errors import listed
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.overlap import MAX_EXTRAPOLATED_SHARE
from equipoise.diagnostics.verdict.evidence import NOTABLE_SHARE, DesignEvidence


def thin_overlap(evidence: DesignEvidence) -> Iterator[Finding]:
    """By the propensity score."""
    share = evidence.overlap.extrapolated_share
    message = (
        f"{share:.0%} of the target population has nobody comparable in the other arm, so that part of the "
        "effect rests on extrapolation. Try trim 'crump' or another estimand."
    )
    if share > MAX_EXTRAPOLATED_SHARE:
        yield Finding("unreliable", "no_overlap", message)
    elif share > NOTABLE_SHARE:
        yield Finding("caution", "thin_overlap", message)


def levels_in_one_arm(evidence: DesignEvidence) -> Iterator[Finding]:
    """Only those that rows of the target have."""
    sample, target = evidence.design.sample, evidence.design.target
    one_sided = []
    for column, term in enumerate(sample.covariates.terms):
        constant = evidence.differences.variances_before[:, column] < 1e-12
        if term.binary and constant.any():
            values = sample.covariates.values[:, column]
            lacking = sample.arms[int(np.argmax(constant))]
            if target @ (values != values[lacking.start]) > 0:
                one_sided.append(term.label)
    if one_sided:
        message = (
            f"A value of {listed(one_sided, 5)} occurs in one arm only, so its rows have no counterpart. "
            "Merge rare levels, or name the column in `exact` to leave those rows out."
        )
        yield Finding("caution", "level_in_one_arm", message)
