"""Rows and outcomes that are not there."""

from collections.abc import Iterator

import numpy as np

from api_schemas.errors import quoted
from equipoise.diagnostics.attrition import gone_for_gaps
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict.evidence import NOTABLE_SHARE, DesignEvidence, EffectEvidence
from equipoise.numerics.arrays import Floats

# Of an arm's outcomes, where rows like them stand in.
MANY_WEIGHTED_FOR = 0.2
# Lost outcomes are taken to lie so many residual SDs from the mean, as the worst tenth does.
LOST_ROWS_SHIFT = 1.75


def rows_left_out(evidence: DesignEvidence) -> Iterator[Finding]:
    """For their gaps, in all or of either arm, or failing that by the design."""
    summary = evidence.sample_summary
    lost = [dropped for dropped in summary.dropped if gone_for_gaps(dropped.reason)]
    counts = [(sum(dropped.rows for dropped in lost), summary.rows_received, "rows")]
    for field, arm in (("treated", summary.treated), ("control", summary.control)):
        received = arm.n + sum(getattr(dropped, field) for dropped in summary.dropped)
        counts.append((sum(getattr(dropped, field) for dropped in lost), received, f"rows of arm {quoted(arm.label)}"))
    rows, received, whose = max(counts, key=lambda count: count[0] / count[1])
    if rows > NOTABLE_SHARE * received:
        message = (
            f"{rows:,} of {received:,} {whose} were dropped for missing values. If the gaps depend on "
            "the outcome, the estimate is biased: find out why they are there."
        )
        yield Finding("caution", "many_rows_dropped", message)
    elif summary.population_change and summary.population_change.share_left_out > NOTABLE_SHARE:
        yield Finding("caution", "population_changed", summary.population_change.message)


def outcomes_missing(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """By arm, as a small arm can lose much and hardly move the total."""
    arms, outcome, columns = of_design.design.sample.arms, evidence.outcome, of_design.cohort.columns
    dropped = of_design.cohort.dropped.get("missing_outcome")
    if outcome.is_complete and dropped is None:
        return
    lost = np.array([(~outcome.observed[arm]).sum() for arm in arms])
    gone = 0 if dropped is None else np.bincount(columns.arm_codes[dropped], minlength=len(arms))
    sizes = arms.sizes + gone
    shares = (lost + gone) / sizes
    by_weight = np.array([of_design.shares.after[arm] @ ~outcome.observed[arm] for arm in arms])
    if by_weight.max() > MANY_WEIGHTED_FOR or _is_uneven(shares, sizes, evidence):
        each = " and ".join(
            f"{share:.0%} of arm {quoted(label)}" for share, label in zip(shares, arms.labels, strict=True)
        )
        message = (
            f"{quoted(outcome.name)} is missing for {each}. If the gaps depend on the outcome itself, no method can "
            "mend the bias: find out why they are there, and try the worst plausible values in them."
        )
        yield Finding("caution", "many_outcomes_missing", message)


def _is_uneven(shares: Floats, sizes: np.ndarray, evidence: EffectEvidence) -> bool:
    """Whether one arm clearly loses more, and enough more to move the estimate by its standard error."""
    overall, excess = shares @ sizes / sizes.sum(), np.ptp(shares)
    spread = np.sqrt(evidence.prognosis.residual_variance) if evidence.prognosis else evidence.outcome.sd
    is_clear = excess > 3 * np.sqrt(overall * (1 - overall) * np.sum(1 / sizes))
    return bool(is_clear and LOST_ROWS_SHIFT * excess * spread > evidence.effect.se)
