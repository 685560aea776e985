"""Scores that the caller fitted."""

from api_schemas.spec import Spec
from equipoise.data.sample import Sample
from equipoise.run import Run
from equipoise.scores import Scores


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    assert sample.provided_scores is not None
    return Scores(sample.provided_scores)
