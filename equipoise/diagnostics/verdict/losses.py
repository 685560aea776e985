"""Rows and outcomes that are not there."""

from collections.abc import Iterator

from api_schemas.errors import quoted
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.verdict.evidence import NOTABLE_SHARE, DesignEvidence, EffectEvidence


def rows_left_out(evidence: DesignEvidence) -> Iterator[Finding]:
    """For their gaps or, failing that, by the design."""
    summary = evidence.sample_summary
    lost = sum(dropped.rows for dropped in summary.dropped if dropped.reason.startswith("missing"))
    if lost > NOTABLE_SHARE * summary.rows_received:
        message = (
            f"{lost:,} of {summary.rows_received:,} rows were dropped for missing values. If the gaps depend on "
            "the outcome, the estimate is biased: find out why they are there."
        )
        yield Finding("caution", "many_rows_dropped", message)
    elif summary.population_change and summary.population_change.share_left_out > NOTABLE_SHARE:
        yield Finding("caution", "population_changed", summary.population_change.message)


def outcomes_missing(of_design: DesignEvidence, evidence: EffectEvidence) -> Iterator[Finding]:
    """By arm and by weight, as a small arm can lose much and hardly move the total."""
    arms, outcome = of_design.design.sample.arms, evidence.outcome
    if outcome.is_complete:
        return
    lost = [of_design.shares.after[arm] @ ~outcome.observed[arm] for arm in arms]
    share, label = max(zip(lost, arms.labels, strict=True))
    if share > NOTABLE_SHARE:
        message = (
            f"{quoted(outcome.name)} is missing for {share:.0%} of arm {quoted(label)}. Rows like them stand in, "
            "which is biased if the gaps depend on the outcome itself: find out why they are there."
        )
        yield Finding("caution", "many_outcomes_missing", message)
