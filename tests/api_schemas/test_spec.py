"""Which specs are accepted, and their defaults."""

import pytest
from pydantic import ValidationError

from api_schemas.comparison import ComparisonSpec
from api_schemas.errors import invalid_request
from api_schemas.spec import Spec
from tests.support.data import QUESTION

NEAREST = {"adjustment": "nearest_matching"}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"outcomes": ["a"]}, "outcomes"),
        ({"outcome": None, "outcomes": ["a", {"column": "a"}]}, "outcomes"),
        ({"outcome": None, "outcomes": list(map(str, range(51)))}, "outcomes"),
        ({"outcome": None, "outcomes": ["a", "z"]}, "outcomes"),
        ({"outcome": None, "outcomes": ["a", "x1"]}, "covariates"),
        ({"outcome": None, "outcomes": ["a"], "outcome_value": 1}, "outcome_value"),
        ({"outcome": None, "missing_outcome": "drop"}, "missing_outcome"),
        ({"id_column": "x1"}, "covariates"),
        ({"method": "classifier"}, "method"),
        ({"stratas": 5}, "stratas"),
        ({"strata": 1}, "strata"),
        ({"strata": True}, "strata"),
        ({"strata": 5, "adjustment": "weighting"}, "strata"),
        ({"caliper": 0.2}, "caliper"),
        ({"exact": ["x1"], "adjustment": "entropy_balancing"}, "exact"),
        ({"estimand": "ato"}, "estimand"),
        (NEAREST | {"replace": False}, "estimand"),
        (NEAREST | {"bootstrap": 100}, "bootstrap"),
        (NEAREST | {"cluster": "site"}, "cluster"),
        ({"method": "provided"}, "score_column"),
        ({"score_column": "e"}, "score_column"),
        ({"method": "logistic", "tuning": "balance"}, "tuning"),
        ({"method": "gbm", "hyperparameters": {"learning_rate": 7}}, "hyperparameters"),
        ({"method": "gbm", "hyperparameters": {"trees": 5, "max_trees": 9}}, "hyperparameters"),
        ({"method": "svm", "hyperparameters": {"trees": 100}}, "hyperparameters"),
        ({"covariates": ["x1", "z"]}, "covariates"),
        ({"covariates": ["x1", "y"]}, "covariates"),
        ({"subgroups": ["y"]}, "subgroups"),
        ({"terms": [["x1", "x9"]]}, "terms"),
        ({"categorical": ["x9"]}, "categorical"),
        ({"trim": [0.9, 0.1]}, "trim"),
        ({"alpha": float("nan")}, "alpha"),
        ({"outcome": None, "outcome_model": "linear"}, "outcome_model"),
        ({"method": "logistic", "outcome_covariates": ["x1"]}, "outcome_covariates"),
    ],
)
def test_what_has_no_sound_meaning_is_refused_by_field(fields, field):
    with pytest.raises(ValidationError) as error:
        Spec.model_validate(QUESTION | fields)
    assert invalid_request(error.value).problem.field == field


@pytest.mark.parametrize(
    ("fields", "defaults"),
    [
        ({}, {"method": "auto", "outcome_model": "auto", "strata": "auto", "tuning": "none"}),
        (
            {"method": "gbm"} | NEAREST,
            {"outcome_model": "none", "tuning": "balance", "ratio": 1, "replace": True, "strata": None},
        ),
    ],
)
def test_defaults_are_filled_in_and_can_be_sent_again(fields, defaults):
    spec = Spec(**QUESTION | fields)
    assert defaults.items() <= spec.model_dump().items()
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


def test_members_inherit_only_what_applies_to_them():
    analyses = [{"method": "logistic"}, {"method": "gbm", "adjustment": "weighting", "trim": None}]
    spec = ComparisonSpec(**QUESTION, strata=4, tuning="prediction", trim="crump", analyses=analyses)
    members = ComparisonSpec.model_validate_json(spec.model_dump_json()).members()
    assert [(one.strata, one.tuning, one.trim) for one in members] == [(4, "none", "crump"), (None, "prediction", None)]
    with pytest.raises(ValidationError, match="applies to none"):
        ComparisonSpec(**QUESTION, caliper=0.2, analyses=analyses)
