"""What the verdict's checks look at."""

from dataclasses import dataclass

from api_schemas.balance import Histogram, Overlap
from api_schemas.methods import OutcomeModelRecord
from api_schemas.result import DesignSummary, Effect, SampleSummary
from equipoise.data.cohort import Cohort
from equipoise.design.design import Design
from equipoise.diagnostics.attrition import describe_sample
from equipoise.diagnostics.differences import Differences, observed_differences
from equipoise.diagnostics.distributions import ArmShares, compare_distributions
from equipoise.diagnostics.overlap import describe_overlap
from equipoise.diagnostics.prognosis import Prognosis
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.contrast import Contrast
from equipoise.numerics.arrays import Floats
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
    distributions: dict[int, tuple[Floats, Histogram]]  # by column: KS before and after, and a histogram
    overlap: Overlap


@dataclass(frozen=True)
class EffectEvidence:
    cohort: Cohort  # with tied rows in this outcome's order
    outcome: Outcome  # on the sample's rows
    means: ArmMeans
    contrast: Contrast
    effect: Effect
    prognosis: Prognosis | None


def diagnose(
    cohort: Cohort, design: Design, by_regression: list[str], outcome_model: OutcomeModelRecord, threads: Threads
) -> DesignEvidence:
    """Balance, overlap, and what became of the rows. `by_regression` are the covariates whose gaps were so filled."""
    shares, cells = ArmShares(design.sample, design.weights), design.sample.covariates.values.size
    # These need one thread each, and go on beside the differences.
    overlap = threads.offer(lambda: describe_overlap(design, cohort.rows, shares), cells)
    sample_summary = threads.offer(lambda: describe_sample(cohort, design, by_regression), cells)
    differences = observed_differences(design.sample, design.weights, design.population, threads)
    distributions = compare_distributions(design.sample, design.weights, shares, threads)
    summary = DesignSummary(
        adjustment=design.options.adjustment, trim_bounds=design.trim_bounds, **design.structure.summary(design)
    )
    return DesignEvidence(
        cohort, design, outcome_model, summary, sample_summary(), differences, shares, distributions, overlap()
    )
