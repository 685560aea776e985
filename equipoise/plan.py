"""A spec, turned once into the few options that each step of the pipeline needs."""

from dataclasses import dataclass
from typing import Any, Self

from api_schemas.limits import Limits
from api_schemas.methods import METHODS, OUTCOME_MODELS
from api_schemas.spec import Spec
from equipoise.data.checks import CohortOptions
from equipoise.design.design import DesignOptions
from equipoise.design.estimands import POPULATIONS
from equipoise.outcomes.estimation import EstimationOptions
from equipoise.propensity.learner import LearnerOptions


@dataclass(frozen=True)
class Plan:
    cohort: CohortOptions
    learner: LearnerOptions
    design: DesignOptions
    requires_overlap: bool
    estimation: EstimationOptions
    # Whether an outcome's gaps are dropped before its design, rather than weighted for.
    drops_missing_outcomes: bool
    imputations: int | None
    bootstrap: int
    reports_textbook: bool
    alpha: float

    @classmethod
    def of(cls, spec: Spec, limits: Limits, classifier: Any = None) -> Self:
        """`classifier` is the caller's own learner, in Python."""
        method, model = METHODS[spec.method], OUTCOME_MODELS[spec.outcome_model or "none"]
        population = POPULATIONS[spec.estimand]
        design = DesignOptions(
            spec.adjustment, population, spec.trim, spec.strata, spec.ratio, spec.replace, spec.caliper
        )
        return cls(
            cohort=CohortOptions(
                spec.covariates,
                spec.terms,
                spec.outcome_covariates or [],
                spec.missing,
                not method.shrinks_levels,
                population.arm,
                spec.seed,
                limits,
            ),
            learner=LearnerOptions(
                spec.method, spec.hyperparameters, spec.tuning or "none", design, spec.seed, classifier
            ),
            design=design,
            requires_overlap=method.guards_overlap,
            estimation=EstimationOptions(model, method.guards_overlap and model.is_flexible, spec.seed),
            drops_missing_outcomes=spec.missing_outcome == "drop",
            imputations=spec.imputations,
            bootstrap=spec.bootstrap or 0,
            reports_textbook=method.is_textbook,
            alpha=spec.alpha,
        )
