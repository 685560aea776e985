"""`missing: auto`: complete rows where a column's gaps matter, and a fill for the rest."""

from dataclasses import dataclass, replace

import numpy as np

from api_schemas.errors import listed
from api_schemas.result import Reason
from equipoise.data.checks import CohortOptions
from equipoise.data.cohort import Cohort, make_cohort
from equipoise.gaps.completeness import complete_in, required_columns
from equipoise.gaps.fill_bias import MANY_GAPS, FilledCovariates
from equipoise.inference.arm_means import ArmMeans
from equipoise.outcomes.outcome import Outcome
from equipoise.runtime.threads import Threads

# A column that is emptier than this was probably recorded only where it mattered, so its gaps are a level of their own.
MOST_SPORADIC = 0.5
# The share by which the linear formula for a fill's bias may be off.
FORMULA_ERROR = 0.15


@dataclass(frozen=True)
class Gaps:
    """What was done about the covariates' gaps."""

    whole: Cohort  # before any row was left out for them
    of_whole: FilledCovariates
    required: list[str]
    of_kept: FilledCovariates
    sporadic: list[str]  # filled, and taken to be missing at random
    by_regression: list[str]  # those of them that are filled from the other covariates

    def mended(self, means: ArmMeans, outcome: Outcome) -> ArmMeans:
        """An outcome model takes off the bias that the fills leave. Weighted means stay so, and allow for it."""
        many = [name for name in self.sporadic if self.of_kept.gaps[name].mean() > MANY_GAPS]
        bias, doubtful = (self.of_kept.bias(outcome, names) for names in (self.sporadic, many))
        # Each arm's mean is off for the part of the target that is in the other.
        parts = means.arms.contrasts[0] * (1 - means.arms.indicators @ means.target)
        if not means.is_modelled:
            return means.allowing_for(parts * bias.value)
        # Many gaps are as likely to have guided nobody, and so to leave no bias, as to be at random.
        shift = parts * (doubtful.value / 2 - bias.value)
        means = replace(means, values=means.values + shift, predictions=means.predictions + shift[:, None])
        errors = [bias.se, FORMULA_ERROR * bias.value, doubtful.value / 2]
        return means.allowing_for(parts * np.linalg.norm(errors))


def handle_gaps(whole: Cohort, options: CohortOptions, threads: Threads) -> tuple[Cohort, Gaps | None]:
    """From a cohort whose gaps have the median and an indicator."""
    if not whole.sample.covariates.observed():
        return whole, None
    cohort = whole
    of_whole = of_kept = FilledCovariates(whole.sample)
    required, by_design = required_columns(of_whole), of_whole.structural
    if required and (columns := complete_in(required, whole, of_whole, threads)):
        cohort = make_cohort(columns, options, threads)
        cohort = replace(cohort, notes=[*cohort.notes, _note(required, whole, cohort)])
        of_kept = FilledCovariates(cohort.sample)
    else:
        required, by_design = [], by_design | set(required)
    sporadic = [name for name, gaps in of_kept.gaps.items() if gaps.mean() <= MOST_SPORADIC and name not in by_design]
    if by_regression := list(filter(of_kept.filler.is_predictable, sporadic)):
        predictors = for_outcomes = of_kept.filler.filled(cohort.sample.predictors, by_regression)
        if cohort.outcome_predictors is not cohort.sample.predictors:
            for_outcomes = of_kept.filler.filled(cohort.outcome_predictors, by_regression)
        cohort = replace(cohort, sample=replace(cohort.sample, predictors=predictors), outcome_predictors=for_outcomes)
    return cohort, Gaps(whole, of_whole, required, of_kept, sporadic, by_regression)


def _note(required: list[str], whole: Cohort, kept: Cohort) -> Reason:
    standing_in = (
        "Neither the arm nor another covariate says which rows those are, so the rest stand for them as they are."
        if kept.columns.weight is whole.columns.weight
        else "The rest are weighted to stand for them."
    )
    message = (
        f"A fill would leave the confounding by {listed(required)} in the {len(whole.rows) - len(kept.rows):,} rows "
        f"that have gaps there, so those rows are left out. {standing_in}"
    )
    return Reason(code="complete_rows", message=message)
