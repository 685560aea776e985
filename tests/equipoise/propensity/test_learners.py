"""Learners and their tuning."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from api_schemas.hyperparameters import Tree
from api_schemas.methods import TUNABLE
from equipoise import EquipoiseError, estimate
from equipoise.numerics.binning import binned
from equipoise.propensity.trees import find_cuts, grow
from equipoise.propensity.tuning import expected_squared_bias
from tests.support import data
from tests.support.data import QUESTION, linear, mixed

DESIGN = {"treatment": "z", "covariates": QUESTION["covariates"]}


def curved(n):
    frame = linear(n)
    chance = expit(1.2 * frame["x1"].to_numpy() ** 2 + frame["x2"].to_numpy() - 1.2)
    return frame.with_columns(z=np.random.default_rng(1).random(n) < chance), chance


@pytest.mark.parametrize("method", sorted(TUNABLE))
def test_tuned_scores_follow_a_curve_that_logistic_regression_misses(method):
    frame, chance = curved(1500)
    result, straight = (estimate(frame, **DESIGN, method=name) for name in (method, "logistic"))
    errors = [np.mean((found.table()["score"].to_numpy() - chance) ** 2) for found in (result, straight)]
    # A single tree is a staircase, and cannot come as close.
    assert errors[0] < errors[1] * (0.6 if method == "cart" else 1 / 3)
    assert {row.term for row in result.model.importances[:2]} == {"x1", "x2"}
    trials = result.model.tuning.trials
    (chosen,) = (trial for trial in trials if trial.chosen)
    assert chosen.objective == min(trial.objective for trial in trials if trial.objective is not None)
    assert chosen.hyperparameters.items() <= result.model.hyperparameters.items()


def test_the_tuner_prefers_chance_imbalance_to_as_much_that_is_left_of_the_confounding():
    before = np.full(9, 0.5)

    def judged(after):
        entries = {"main": (np.zeros(9, int), np.arange(9))}
        return expected_squared_bias(SimpleNamespace(before=before[None], after=after[None], kinds=entries))

    by_chance = np.array([0.1, -0.1] * 4 + [0.1])
    assert judged(by_chance) == pytest.approx(0.6 * 0.01 + 0.4 * (0.1 / 3) ** 2)
    assert judged(np.full(9, 0.1)) == pytest.approx(0.6 * 0.01 + 0.4 * 0.09)


@pytest.mark.parametrize("method", ["neural_net", "svm", "gbm"])
def test_the_defaults_are_tried_and_balance_is_judged_on_the_scores_delivered(method):
    frame = curved(500)[0]
    tuned, untuned = (estimate(frame, **DESIGN, method=method, tuning=how) for how in ("balance", "none"))
    trials, defaults = tuned.model.tuning.trials, untuned.model.hyperparameters.items()
    (default,) = (trial for trial in trials if trial.hyperparameters.items() <= defaults)
    (chosen,) = (trial for trial in trials if trial.chosen)
    assert default.asamd == pytest.approx(untuned.balance.asamd.overall.after, rel=0.05)
    assert chosen.asamd == pytest.approx(tuned.balance.asamd.overall.after, rel=0.05)


def test_balance_is_not_bought_with_most_of_the_effective_sample():
    trials = estimate(data.lalonde(), **data.LALONDE, method="svm").model.tuning.trials
    default = next(trial for trial in trials if trial.hyperparameters == {"gamma": 0.25 / 8, "cost": 3})
    assert [trial.objective is None for trial in trials] == [trial.ess < 0.7 * default.ess for trial in trials]
    assert any(trial.objective is None for trial in trials)


def test_tuning_for_prediction_and_what_is_given_is_not_tuned():
    options = {"method": "svm", "tuning": "prediction", "hyperparameters": {"gamma": 0.2}}
    model = estimate(curved(400)[0], **DESIGN, **options).model
    assert min(model.tuning.trials, key=lambda trial: trial.log_loss).chosen
    assert {name for trial in model.tuning.trials for name in trial.hyperparameters} == {"cost"}
    assert model.hyperparameters["gamma"] == 0.2


@pytest.mark.parametrize("method", ["bagged_cart", "random_forest"])
def test_forests_score_out_of_bag_also_by_cluster(method):
    clusters = linear(80).with_columns(z=np.arange(80) % 2)
    frame = pl.concat([clusters] * 8)
    # Exact copies would be taken for clusters without being named.
    frame = frame.with_columns(pl.col("^x.*$") + 1e-9 * pl.int_range(640))
    assert estimate(frame, **DESIGN, method=method, tuning="none").model.auc > 0.9
    assert estimate(frame, **DESIGN, method=method, tuning="none", cluster="cluster").model.auc < 0.7


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("min_split", "max_depth"), [(90, 30), (20, 3)])
def test_a_pruned_tree_is_the_gini_tree_of_that_size(seed, min_split, max_depth):
    """Rounded, so that every value has a bin of its own."""
    frame, _ = curved(600)
    random = np.random.default_rng(seed)
    x, z, weights = frame.select(DESIGN["covariates"]).to_numpy().round(1), frame["z"].to_numpy(), random.random(600)
    bins, limits = binned(x.T, find_cuts(x)), {"min_samples_leaf": 8, "max_depth": max_depth}
    tree = grow(bins, 1.0 * z, weights, Tree(min_split=2, min_leaf=8, max_depth=max_depth), None, random)
    theirs = DecisionTreeClassifier(min_samples_split=min_split, random_state=0, **limits).fit(x, z, weights)
    np.testing.assert_allclose(tree.shares(min_split)[tree.leaves(bins)], theirs.predict_proba(x)[:, 1], atol=1e-12)
    gains = tree.gains(min_split, x.shape[1])
    np.testing.assert_allclose(gains / gains.sum(), theirs.feature_importances_, atol=1e-9)


def test_bins_keep_rare_values_and_the_tail_of_a_column_of_zeros():
    random = np.random.default_rng(0)
    x = np.column_stack([np.arange(50_000) < 2, random.random(50_000) * (random.random(50_000) < 0.01)])
    rare, tail = binned(x.T, find_cuts(x))
    assert np.bincount(rare).tolist() == [49_998, 2]
    assert len(np.unique(tail)) > 240


def test_a_trees_rules_pick_out_its_leaves():
    frame = mixed().drop_nulls()
    result = estimate(frame, **DESIGN, method="cart", tuning="none")
    assert sum(rule.rows for rule in result.model.rules) == len(frame)
    for rule in result.model.rules:
        sql = [
            f"{name} {sign} " + (f"'{value}'" if name == "x3" else value)
            for name, sign, value in map(str.split, rule.conditions)
        ]
        leaf = frame.filter(pl.sql_expr(" AND ".join(sql)))
        assert (len(leaf), leaf["z"].mean()) == pytest.approx((rule.rows, rule.score))


def test_any_classifier_is_cross_fitted_and_left_as_it_is():
    frame, chance = curved(1500)
    curve = make_pipeline(PolynomialFeatures(), LogisticRegression())
    result = estimate(frame, **DESIGN, outcome="y", method=curve, sample_weight="weight")
    assert np.corrcoef(result.table()["score"], chance)[0, 1] > 0.97
    assert not hasattr(curve[-1], "coef_") and "scikit-learn classifier" in result.report()
    assert json.loads(result.model_dump_json(warnings="error"))["provenance"]["spec"]["method"] == "classifier"
    margins_only = estimate(frame, **DESIGN, method=SVC()).table()["score"]
    assert np.corrcoef(margins_only, chance)[0, 1] > 0.85

    # In sample, or with a cluster split between folds, this one would know every row's arm.
    copies, forest = pl.concat([linear(80).with_columns(z=np.arange(80) % 2)] * 8), ExtraTreesClassifier(20)
    first, again = (estimate(copies, **DESIGN, method=forest, cluster="cluster") for _ in range(2))
    assert first.model.auc < 0.7 and first.table().equals(again.table())


@pytest.mark.parametrize(
    ("method", "words"),
    [
        (LinearRegression(), "gives no score"),
        (KNeighborsClassifier(), "no sample_weight"),
        (SVC, "method"),
        ("classifier", "method"),
    ],
)
def test_what_cannot_serve_as_a_classifier_is_refused(method, words):
    with pytest.raises(EquipoiseError, match=words):
        estimate(mixed(), **DESIGN, method=method, sample_weight="weight")


def test_the_svm_ranks_rows_as_an_exact_one_does():
    frame, _ = curved(1000)
    x = frame.select(DESIGN["covariates"]).to_numpy()
    exact = SVC(gamma=0.1, C=3).fit(x, frame["z"]).decision_function(x)
    ours = estimate(frame, **DESIGN, method="svm", hyperparameters={"gamma": 0.1, "cost": 3}).table()["score"]
    assert pl.select(pl.corr(ours, pl.Series(exact), method="spearman")).item() > 0.97


def test_mccaffreys_settings_and_a_deep_network_can_be_asked_for():
    frame, chance = curved(300)
    boosting = {"learning_rate": 0.0005, "splits": 4, "subsample": 0.5, "trees": 4000}
    for method, given in (("gbm", boosting), ("neural_net", {"hidden_layers": [6, 4], "decay": 0.4})):
        result = estimate(frame, **DESIGN, method=method, hyperparameters=given)
        assert given.items() <= result.model.hyperparameters.items()
        assert np.corrcoef(result.table()["score"], chance)[0, 1] > 0.8
