"""Multiple imputation: the whole analysis within each imputation, pooled by Rubin's rules (Leyrat and others 2019)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from api_schemas.result import Reason
from api_schemas.spec import MOST_DEFAULT_IMPUTATIONS
from equipoise.data.cohort import Cohort
from equipoise.inference.pooling import missing_information
from equipoise.inference.repeats import Inference, Repeats
from equipoise.pipeline import Analysis, analyse_cohort, infer_study
from equipoise.plan import Plan
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads
from equipoise.study import Study

LEAST_DEFAULT_IMPUTATIONS = 10


def analyse_imputed(study: Study, cohort: Cohort, plan: Plan, threads: Threads, stages: Stages) -> Analysis:
    """The design that is shown and judged is the first imputation's. `cohort` is the study's, with its gaps."""
    studies = imputed_studies(study, cohort, plan.cohort.seed)
    first, others = next(studies), {outcome.name: list[Inference]() for outcome in study.outcomes}
    total, wanted = 1, (plan.imputations or LEAST_DEFAULT_IMPUTATIONS) if study.outcomes else 1
    with stages.stage("impute", 0, 0.9) as imputing:
        while total < wanted:
            imputing.report("impute", total / (plan.imputations or MOST_DEFAULT_IMPUTATIONS))
            for name, inference in infer_study(next(studies), plan, threads).items():
                others[name].append(inference.without_influence())
            total += 1
            if not plan.imputations and total >= LEAST_DEFAULT_IMPUTATIONS:
                # One for each percent of information that is missing (White, Royston and Wood 2011).
                wanted = min(round(100 * max(map(_missing_information, others.values()))), MOST_DEFAULT_IMPUTATIONS)
    repeats = {name: Repeats(imputations=inferences) for name, inferences in others.items()}
    analysis = analyse_cohort(first, plan, repeats, threads, stages.between(0.9, 1))
    message = (
        f"Each effect pools {total} imputations. Scores, strata, balance and downloads are those of the first."
        if study.outcomes
        else "With no outcome there is nothing to pool, so the design is that of one imputation."
    )
    return replace(analysis, notes=[*analysis.notes, Reason(code="imputed", message=message)])


def imputed_studies(study: Study, cohort: Cohort, seed: int) -> Iterator[Study]:
    """As many as are wanted. Each depends on the seed and its number alone."""
    # Imported here so that other analyses do not wait for scikit-learn.
    from equipoise.gaps.imputation import impute

    cohort = cohort.ordered_by(study.outcomes[0].column) if study.outcomes else cohort
    for number in count():
        yield replace(study, columns=impute(cohort, study.outcomes, np.random.default_rng([seed, 5, number])))


def _missing_information(inferences: list[Inference]) -> float:
    return missing_information([inference.means for inference in inferences])
