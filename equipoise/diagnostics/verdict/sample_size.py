"""Too few rows, once they are weighted or stratified."""

from collections.abc import Iterator

import numpy as np

from api_schemas.errors import quoted
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict.balance import LARGE_SMD
from equipoise.diagnostics.verdict.evidence import NOTABLE_SHARE, DesignEvidence

SMALL_ARM, TINY_ARM = 10, 5
# Times an average row's share of its arm.
HEAVY_ROW = 5
FEW_STRATA, ROWS_PER_WEIGHTED_STRATUM = 3, 8


def too_few_effective_rows(evidence: DesignEvidence) -> Iterator[Finding]:
    """A small effective arm or, failing that, one very heavy row."""
    treated, control = evidence.sample_summary.treated, evidence.sample_summary.control
    arm, heaviest = min(treated, control, key=lambda arm: arm.ess), evidence.overlap.largest_weights[0]
    if arm.ess < SMALL_ARM:
        message = (
            f"The {arm.n:,} rows of arm {quoted(arm.label)} count for only {arm.ess:.1f} once weighted, too few "
            "for the interval to be trusted. More data, fewer strata or trimming would help."
        )
        yield Finding("unreliable" if arm.ess < TINY_ARM else "caution", "small_effective_sample", message)
    elif heaviest.share > max(NOTABLE_SHARE, HEAVY_ROW / (treated if heaviest.treated else control).n):
        message = (
            f"Row {heaviest.row:,} carries {heaviest.share:.0%} of its arm's weight. "
            "Try trim 'crump', or weighting with estimand 'ato'."
        )
        yield Finding("caution", "extreme_weights", message)


def poor_strata(evidence: DesignEvidence) -> Iterator[Finding]:
    """Few strata are harmless where the covariates were balanced to begin with, or take few values."""
    used, requested = evidence.design_summary.strata_used, evidence.design_summary.strata_requested
    if not used or not requested:
        return
    differences, sizes = evidence.differences, evidence.sample_summary
    imbalanced = (np.abs(differences.after[differences.kinds["main"]]) > LARGE_SMD).any()
    if used < min(FEW_STRATA, requested) and imbalanced and not evidence.outcome_model.degree:
        message = (
            f"Only {used} of {requested} strata could be formed with two rows of "
            "each arm, which adjusts for little. Try adjustment 'weighting', or an outcome_model."
        )
        yield Finding("caution", "few_strata", message)
    if evidence.design.sample.is_weighted and ROWS_PER_WEIGHTED_STRATUM * used > min(sizes.treated.n, sizes.control.n):
        message = (
            "The strata hold too few rows of one arm for survey weights to act within them. "
            "Try fewer strata, or adjustment 'weighting'."
        )
        yield Finding("caution", "small_weighted_strata", message)
