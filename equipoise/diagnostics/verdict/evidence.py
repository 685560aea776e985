"""What the verdict's checks look at."""

from dataclasses import dataclass

from api_schemas.balance import Overlap
from api_schemas.methods import OutcomeModelRecord
from api_schemas.result import DesignSummary, Effect, SampleSummary
from equipoise.data.cohort import Cohort
from equipoise.design.design import Design
from equipoise.diagnostics.attrition import describe_sample
from equipoise.diagnostics.differences import Differences, standardised_differences
from equipoise.diagnostics.distributions import ArmShares
from equipoise.diagnostics.overlap import describe_overlap
from equipoise.diagnostics.regression import OutcomeRegression
from equipoise.outcomes.outcome import Outcome
from equipoise.runtime.threads import Threads

# Of a population, an arm or its weight.
NOTABLE_SHARE = 0.1


@dataclass(frozen=True)
class DesignEvidence:
    cohort: Cohort
    design: Design
    outcome_model: OutcomeModelRecord
    design_summary: DesignSummary
    sample_summary: SampleSummary
    differences: Differences
    shares: ArmShares
    overlap: Overlap


@dataclass(frozen=True)
class EffectEvidence:
    outcome: Outcome  # on the sample's rows
    effect: Effect
    regression: OutcomeRegression | None


def diagnose(cohort: Cohort, design: Design, outcome_model: OutcomeModelRecord, threads: Threads) -> DesignEvidence:
    """Balance, overlap, and what became of the rows."""
    shares, cells = ArmShares(design.sample, design.weights), design.sample.covariates.values.size
    # These need one thread each, and go on beside the differences.
    overlap = threads.offer(lambda: describe_overlap(design, cohort.rows, shares), cells)
    sample_summary = threads.offer(lambda: describe_sample(cohort, design), cells)
    differences = standardised_differences(design.sample, design.weights, design.population, threads)
    summary = DesignSummary(
        adjustment=design.options.adjustment, trim_bounds=design.trim_bounds, **design.structure.summary(design)
    )
    return DesignEvidence(cohort, design, outcome_model, summary, sample_summary(), differences, shares, overlap())
