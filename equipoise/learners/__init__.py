"""From covariates to propensity scores. A new learner is one file, with a `fit`, and one line in LEARNERS."""

from importlib import import_module
from typing import Protocol, cast

from api_schemas.methods import Method
from api_schemas.spec import Spec
from equipoise.data.sample import Sample
from equipoise.run import Run
from equipoise.scores import Scores

# Modules are named, not imported, so that a logistic analysis does not wait for scikit-learn to load.
LEARNERS: dict[Method, str] = {
    "auto": "stack",
    "logistic": "glm",
    "probit": "glm",
    "cart": "cart",
    "bagged_cart": "forest",
    "random_forest": "forest",
    "gbm": "gbm",
    "neural_net": "neural_net",
    "svm": "svm",
    "provided": "provided",
}


class Learner(Protocol):
    def fit(self, sample: Sample, spec: Spec, run: Run) -> Scores: ...


def fit_scores(sample: Sample, spec: Spec, run: Run) -> Scores:
    return cast(Learner, import_module(f"{__name__}.{LEARNERS[spec.method]}")).fit(sample, spec, run)
