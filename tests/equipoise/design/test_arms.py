"""What does not need a score works for any number of arms."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from api_schemas.limits import Limits
from api_schemas.spec import Spec
from equipoise.data.cohort import make_cohort
from equipoise.data.columns import Levels, Numbers
from equipoise.design.adjusting import make_design
from equipoise.design.scores import Scores
from equipoise.outcomes.families import continuous
from equipoise.outcomes.outcome import Outcome
from equipoise.pipeline import DesignedStudy, estimate_outcome
from equipoise.plan import Plan
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import ONE_THREAD
from equipoise.study import read_study


@pytest.mark.parametrize("adjustment", ["stratification", "entropy_balancing"])
def test_three_arms_against_their_true_means(adjustment):
    random = np.random.default_rng(0)
    x = random.integers(4, size=6000)
    dose = np.digitize(random.logistic(size=6000) + 0.5 * x, [0, 1.5])
    spec = Spec(treatment="z", covariates=["x"], method="logistic", adjustment=adjustment)
    plan, columns = (
        Plan.of(spec, Limits()),
        read_study(pl.DataFrame({"z": dose > 0, "x": x}), spec, Limits())[0].columns,
    )
    cohort = make_cohort(
        replace(columns, treatment=Levels("z", dose, ["none", "low", "high"])), plan.cohort, ONE_THREAD
    )
    design = make_design(cohort.sample, Scores((1 + x[cohort.rows]) / 5), plan.design)
    outcome = Outcome(Numbers("y", dose**2 + 2 * x + random.normal(size=6000)), continuous.FAMILY, "outcome")
    means = estimate_outcome(outcome, DesignedStudy(cohort, design, None), plan, ONE_THREAD, Stages()).means
    effects = design.structure.estimates(design, means, cohort.units).contrast(means.arms.contrasts)
    assert means.arms.labels == ["high", "low", "none"]
    assert (np.abs(effects.values - [4, 1]) < 3 * effects.se).all() and effects.se.max() < 0.05
