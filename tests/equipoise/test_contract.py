"""What holds for every learner and every adjustment."""

import inspect
import json
from importlib.metadata import version

import numpy as np
import polars as pl
import pytest

import equipoise
from api_schemas.adjustments import ADJUSTMENTS
from api_schemas.methods import WIRE_METHODS
from api_schemas.spec import Spec
from equipoise import EquipoiseError, estimate
from equipoise.runtime.allowance import Allowance
from equipoise.studies.analysis import analyse
from service import cli
from tests.support.data import QUESTION, linear, mixed

QUICK = {
    "provided": {"score_column": "given"},
    "bagged_cart": {"hyperparameters": {"trees": 30}},
    "random_forest": {"hyperparameters": {"trees": 30}},
    "gbm": {"hyperparameters": {"max_trees": 60}},
    "neural_net": {"hyperparameters": {"hidden_layers": [4], "max_iterations": 40}},
    "svm": {"hyperparameters": {"landmarks": 40}},
}


def spec_for(method, **more):
    return QUESTION | {"method": method} | QUICK.get(method, {}) | more


def figures(result):
    return result.model_dump(exclude={"provenance": True, "overlap": {"largest_weights"}})


def test_python_and_the_command_line_take_every_field_of_a_spec():
    keywords = inspect.signature(estimate).parameters
    assert set(keywords) - {"frame", "unknown"} == set(Spec.model_fields)
    for name, field in Spec.model_fields.items():
        assert keywords[name].default in (None, field.default)
    assert set(Spec.model_fields) - set(inspect.signature(cli.estimate).parameters) == {"terms", "hyperparameters"}
    with pytest.raises(EquipoiseError, match="stratas: There is no such field"):
        estimate(linear(), **QUESTION, stratas=5)
    assert equipoise.__version__ == version("equipoise")


@pytest.mark.parametrize("adjustment", ADJUSTMENTS)
@pytest.mark.parametrize("method", WIRE_METHODS)
def test_rows_account_for_the_result(method, adjustment):
    frame = mixed().with_columns(y=pl.when(pl.int_range(400) % 50 > 0).then("y"))
    spec = spec_for(method, adjustment=adjustment, outcome_model="none", sample_weight="weight", trim=[0.05, 0.95])
    spec["missing_outcome"] = "drop"
    result = estimate(frame, **spec)
    rows, sample = result.table().hstack(frame.select("y")), result.sample

    json.dumps(result.model_dump(), allow_nan=False)
    assert rows["row"].to_list() == list(range(1, 401))
    assert rows["treated"].to_list() == frame["z"].to_list()
    assert rows["score"].drop_nulls().is_between(0, 1).all()
    assert sample.rows_analysed + sum(dropped.rows for dropped in sample.dropped) == 400
    assert sample.rows_analysed == rows["excluded"].null_count()
    assert rows.filter(pl.col("excluded").is_not_null())["weight"].sum() == 0
    means = rows.drop_nulls("y").group_by("treated").agg(mean=pl.col("y").dot("weight") / pl.sum("weight"))
    assert result.effect.estimate == pytest.approx(means.sort("treated")["mean"].diff()[1])
    assert abs(result.effect.estimate - 1) < 4 * result.effect.se


@pytest.mark.parametrize(
    "spec",
    [spec_for(method) for method in WIRE_METHODS]
    + [spec_for("logistic", adjustment=adjustment, estimand="att") for adjustment in ADJUSTMENTS]
    + [
        spec_for("logistic", adjustment="nearest_matching", estimand="att", replace=False, exact=["site"]),
        spec_for("auto", cluster="cluster", sample_weight="weight", subgroups=["site"]),
        spec_for("logistic", bootstrap=20),
    ],
    ids=lambda spec: "-".join(str(value) for value in list(spec.values())[3:6]),
)
def test_order_of_rows_and_columns_changes_nothing(spec):
    frame = mixed()
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1).select(frame.columns[::-1])
    assert figures(estimate(shuffled, **spec)) == figures(estimate(frame, **spec))
    reordered = estimate(frame, **spec | {"covariates": spec["covariates"][::-1]})
    assert reordered.effect == estimate(frame, **spec).effect


@pytest.mark.parametrize("method", WIRE_METHODS)
def test_scores_owe_nothing_to_the_outcome(method):
    frame = linear().with_columns(given=0.3)
    design = estimate(frame, **spec_for(method, outcome=None))
    assert design.effect is None
    assert design.table().equals(estimate(frame, **spec_for(method)).table())


@pytest.mark.parametrize("method", ["auto", "logistic", "cart", "random_forest", "gbm"])
def test_scales_level_names_and_redundant_columns_change_nothing(method):
    frame = mixed()
    expected = pytest.approx(estimate(frame, **spec_for(method)).effect.estimate, rel=1e-6)
    rescaled = frame.with_columns(x1=pl.col("x1") * 1e-9, x4=pl.col("x4") * 1e12)
    assert estimate(rescaled, **spec_for(method)).effect.estimate == expected

    padded = frame.with_columns(a_constant=7, a_copy="x3", a_sum=pl.col("x1") - 2 * pl.col("x2"))
    result = estimate(padded, **spec_for(method, covariates=["a_sum", "a_copy", "a_constant", *QUESTION["covariates"]]))
    assert result.effect.estimate == expected
    assert "'a_constant', 'a_copy', 'a_sum'" in result.notes[0].message
    if method == "logistic":
        renamed = frame.with_columns(pl.col("x3").replace({"low": "z", "high": "y", "mid": "a"}))
        assert estimate(renamed, **spec_for(method)).effect.estimate == expected


@pytest.mark.parametrize("method", ["logistic", "probit", "cart", "gbm", "neural_net", "svm"])
def test_equal_covariates_get_equal_scores(method):
    frame = pl.concat([linear(101)] * 3)
    scores = estimate(frame, **spec_for(method)).table()["score"].to_numpy().reshape(3, -1)
    assert (scores == scores[0]).all()


@pytest.mark.parametrize(
    ("method", "rows"), [("auto", 15_000), ("logistic", 60_000), ("random_forest", 500), ("svm", 500)]
)
def test_the_number_of_threads_changes_nothing(method, rows):
    frame, spec = linear(rows), Spec(**spec_for(method))
    one, three = (analyse(frame, spec, Allowance(threads=threads)).result for threads in (1, 3))
    assert figures(one) == figures(three)


@pytest.mark.parametrize("method", WIRE_METHODS)
def test_the_smallest_sample_runs(method):
    frame = linear(12).with_columns(z=pl.Series(np.arange(12) % 2), given=0.5)
    result = estimate(frame, **spec_for(method, covariates=["x1"]))
    assert result.verdict.level != "ok"
    assert np.isfinite(result.effect.ci).all()


def test_progress_only_rises():
    seen = []
    spec = Spec(**spec_for("gbm", subgroups=["site"]))
    analyse(mixed(), spec, Allowance(threads=1, on_progress=lambda stage, fraction: seen.append((stage, fraction))))
    fractions = np.array([fraction for _, fraction in seen])
    assert {"tuning", "subgroups"} <= {stage for stage, _ in seen}
    assert (np.diff(fractions) > -1e-12).all() and fractions[-1] <= 1
