"""Logistic and probit regression, by unpenalised maximum likelihood (Godfrey 2021, chapter 2)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from api_schemas.errors import EquipoiseError
from api_schemas.model_summary import Coefficient, ModelSummary
from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.inference.likelihood import Likelihood
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import inverse, predict_exactly
from equipoise.numerics.links import RowLoss, logistic_loss, probit_loss
from equipoise.numerics.newton import minimise
from equipoise.propensity.learner import LearnerOptions
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

# A subsample's solution starts Newton's method a few steps from the end.
START_ROWS = 10_000


@dataclass(frozen=True)
class BinaryRegression:
    """e = F([1 x] b), for a distribution function F."""

    loss: RowLoss
    distribution: Callable[[Floats], Floats]
    density: Callable[[Floats], Floats]

    def __call__(self, sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
        x, z, weight = sample.predictors.values, sample.treatment, sample.weight
        if x.shape[1] >= len(sample) - 1:
            detail = f"{len(sample):,} rows cannot determine {x.shape[1] + 1:,} coefficients."
            raise EquipoiseError("more_terms_than_rows", f"{detail} Use fewer covariates, or method 'auto'.", "method")
        start = None
        if (stride := len(sample) // START_ROWS) > 2:
            some, ridge = slice(None, None, stride), np.full(x.shape[1] + 1, 0.1)
            start = minimise(self.loss, x[some], z[some], weight[some], penalty=ridge, tolerance=1e-4).coefficients
        best = minimise(self.loss, x, z, weight, start=start, threads=threads)
        predictor = predict_exactly(x, best.coefficients)

        def likelihood() -> Likelihood:
            return Likelihood(x, self.density(predictor), -weight * self.loss(predictor, z)[1], best.hessian)

        covariance = inverse(best.hessian)
        if sample.cluster is not None or sample.is_weighted:
            covariance = covariance @ likelihood().score_covariance(sample.cluster) @ covariance
        coefficients = _coefficients(sample.predictors, best.coefficients, covariance)
        summary = ModelSummary(method=options.method, coefficients=coefficients)
        return Scores(self.distribution(predictor), summary, likelihood, is_separated=not best.finite)


logistic = BinaryRegression(logistic_loss, expit, lambda predictor: expit(predictor) * expit(-predictor))
probit = BinaryRegression(probit_loss, ndtr, lambda predictor: np.exp(-(predictor**2) / 2) / np.sqrt(2 * np.pi))


def _coefficients(predictors: Features, standardised: Floats, covariance: Floats) -> list[Coefficient]:
    """For each unit of a column as it was given."""
    centres, scales = np.array([[term.centre, term.scale] for term in predictors.terms]).T
    at_zero, units = np.append(1, -centres / scales), np.append(1, scales)
    estimates = np.append(at_zero @ standardised, standardised[1:]) / units
    errors = np.sqrt(np.abs(np.append(at_zero @ covariance @ at_zero, np.diag(covariance)[1:]))) / units
    labels = ["(intercept)", *(term.label for term in predictors.terms)]
    return [Coefficient(term=label, estimate=b, se=se) for label, b, se in zip(labels, estimates, errors, strict=True)]
