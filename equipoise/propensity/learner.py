"""What a learner is given. A new one is a module with a `fit`, and a record in `api_schemas.methods.METHODS`."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from api_schemas.methods import METHODS
from api_schemas.spec import Tuning
from equipoise.data.sample import Sample
from equipoise.design.design import DesignOptions
from equipoise.design.scores import Scores
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


@dataclass(frozen=True)
class LearnerOptions:
    method: str
    hyperparameters: Mapping[str, Any]  # those that were given, and so are not tuned
    tuning: Tuning
    design: DesignOptions  # under which the tuner judges balance
    seed: int
    classifier: Any = None  # the caller's own, in Python


def fit_scores(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """The learner's module is loaded only now, so that a logistic analysis does not wait for scikit-learn."""
    module, _, function = METHODS[options.method].fit.partition(":")
    scores: Scores = getattr(import_module(f"equipoise.propensity.{module}"), function)(
        sample, options, threads, stages
    )
    return scores
