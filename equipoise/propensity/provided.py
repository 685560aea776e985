"""Scores that the caller fitted."""

from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.propensity.learner import LearnerOptions
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


def fit(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """As they are in the score's column."""
    assert sample.provided_scores is not None
    return Scores(sample.provided_scores)
