"""The bootstrap of a whole analysis: the remedy for gaps, tuning, scores, adjustment and outcome model.

A draw depends on the seed and its number alone, so workers can share the draws and give the same result.
"""

from dataclasses import replace

import numpy as np

from api_schemas.errors import EquipoiseError
from equipoise.data.cohort import Cohort
from equipoise.data.columns import Numbers
from equipoise.inference.bootstrap import Draws
from equipoise.outcomes.outcome import Outcome
from equipoise.pipeline import design_study, estimate_outcome
from equipoise.plan import Plan
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


def resample(
    cohort: Cohort, outcomes: list[Outcome], plan: Plan, numbers: range, threads: Threads, stages: Stages
) -> dict[str, Draws]:
    """By outcome, the draws with these numbers: of clusters if there are any, else of rows. Each has one design."""
    sample = cohort.sample
    units = np.arange(len(sample)) if sample.cluster is None else sample.cluster
    ordered = [outcome.take(cohort.ordered_by(outcome.column).rows) for outcome in outcomes]
    draws = {outcome.name: Draws() for outcome in outcomes}
    for done, number in enumerate(numbers):
        if not (hopeful := [outcome for outcome in ordered if not draws[outcome.name].are_hopeless(plan.bootstrap)]):
            break
        stages.report("bootstrap", done / len(numbers))
        picks = np.random.default_rng([plan.cohort.seed, number]).integers(units.max() + 1, size=units.max() + 1)
        rows = np.repeat(np.arange(len(units)), np.bincount(picks, minlength=len(picks))[units])
        # Copies of a row form a cluster, so that no model is tested on a row that it has seen.
        columns = replace(cohort.columns.take(cohort.rows[rows]), cluster=Numbers("copy of", units[rows].astype(float)))
        try:
            designed = design_study(columns, plan, threads, Stages())
        except EquipoiseError as error:
            for outcome in hopeful:
                draws[outcome.name].failures.append(str(error))
            continue
        for outcome in hopeful:
            try:
                means = estimate_outcome(outcome.take(rows), designed, plan, threads, Stages()).means
                draws[outcome.name].means.append(means.values.tolist())
            except EquipoiseError as error:
                draws[outcome.name].failures.append(str(error))
    return draws
