"""The parts of the stack, each against a plain solution."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import BayesianRidge, LogisticRegression, PoissonRegressor

from equipoise.ensemble.fold import Fold
from equipoise.ensemble.knots import make_grid
from equipoise.ensemble.links import IDENTITY, LOG, LOGIT
from equipoise.ensemble.members import adaptive, linear, network, oblique, quadratic
from equipoise.ensemble.network import _loss_gradient, learn_hinges
from equipoise.ensemble.products import Factor, Shape, evaluate
from equipoise.ensemble.ridge import TrainingRows, fit_ridge
from equipoise.ensemble.search import TermSearch
from equipoise.ensemble.stack import blend_weights
from equipoise.ensemble.stepwise import stepwise
from equipoise.ensemble.task import PredictionTask, is_heavy_tailed, normal_scores


@pytest.fixture
def random():
    return np.random.default_rng(0)


def lines(count):
    return [(Factor(column),) for column in range(count)]


def task_of(x, y):
    return PredictionTask(make_grid(x), TrainingRows(x, y, np.ones(len(y)), IDENTITY), np.zeros(len(y), bool))


def test_one_groups_penalty_is_the_one_that_scikit_learn_finds_by_the_evidence(random):
    x = random.standard_normal((30, 200))
    y = random.normal(0, 0.2, 30) @ x + random.standard_normal(200)
    ours = fit_ridge(TrainingRows(x, y, np.ones(200), IDENTITY), [()], [lines(30)], {})
    theirs = BayesianRidge(tol=1e-9).fit(x.T, y)
    assert ours.coefficients == pytest.approx([theirs.intercept_, *theirs.coef_], abs=0.002)
    assert ours.noise == pytest.approx(1 / theirs.alpha_, rel=0.02)


def test_a_useless_group_is_shrunk_and_a_free_term_is_not(random):
    x = random.standard_normal((22, 2000))
    z = random.random(2000) < expit(x[0] + 0.1 * x[1])
    ours = fit_ridge(TrainingRows(x, 1.0 * z, np.ones(2000), LOGIT), [(), *lines(2)], [lines(22)[2:]], {})
    unpenalised = LogisticRegression(C=np.inf).fit(x.T, z).coef_[0]
    assert ours.coefficients[1:3] == pytest.approx(unpenalised[:2], abs=0.03)
    assert np.linalg.norm(ours.coefficients[3:]) < 0.5 * np.linalg.norm(unpenalised[2:])


def test_the_log_link_is_poisson_regression(random):
    x, weights = random.standard_normal((4, 800)), random.uniform(0.5, 2, 800)
    y = random.poisson(np.exp(0.5 * x[0] - 0.3 * x[1])) * random.gamma(4, 0.25, 800)
    ours = fit_ridge(TrainingRows(x, y, weights, LOG), [(), *lines(3)], [lines(4)[3:]], {})
    theirs = PoissonRegressor(alpha=0).fit(x.T, y, weights)
    assert ours.coefficients[:4] == pytest.approx([theirs.intercept_, *theirs.coef_[:3]], abs=0.01)


def test_separation_leaves_the_coefficients_finite(random):
    x = random.standard_normal((1, 200))
    fitted = fit_ridge(TrainingRows(x, 1.0 * (x[0] > 0), np.ones(200), LOGIT), [()], [lines(1)], {})
    assert 3 < fitted.coefficients[1] < 20


@pytest.mark.parametrize("beside_line", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_scan_finds_what_a_regression_at_every_knot_does(seed, beside_line):
    random = np.random.default_rng(seed)
    x, parent = random.standard_normal((2, 160)), random.uniform(0.9, 1.1, 160)
    residual, grid = np.abs(x[1] - 0.4) + (x[1] > -0.5) + 0.2 * random.standard_normal(160), make_grid(x)
    gains, knots = grid.scan([1], parent[None], residual, beside_line)[:, 0, 0]

    def gain(factor, beside):
        given = [parent, *[parent * x[1]] * beside]
        without, with_it = (
            np.linalg.lstsq(np.array(each).T, residual)[1][0] for each in (given, [*given, parent * factor.of(x)])
        )
        return without - with_it

    assert gains[Shape.LINE] == pytest.approx(gain(Factor(1), beside=False))
    for shape in (Shape.STEP_UP, Shape.STEP_DOWN, Shape.HINGE_UP, Shape.HINGE_DOWN):
        assert gains[shape] == pytest.approx(gain(Factor(1, shape, knots[shape]), beside_line), rel=1e-5)
        assert gains[shape] >= (1 - 1e-5) * max(
            gain(Factor(1, shape, knot), beside_line) for knot in grid.knots[1, 1:-1]
        )


def test_a_two_valued_column_has_no_knots(random):
    assert np.isinf(make_grid(1.0 * (random.random((1, 99)) < 0.5)).knots).all()


def test_the_search_finds_a_step_times_a_line_and_nothing_in_noise(random):
    x, noise = random.standard_normal((6, 2000)), random.standard_normal(2000)
    found, nothing = (
        TermSearch(make_grid(x), y, np.ones(2000), []).run(list(range(6)))
        for y in (2 * x[4] * (x[2] > 0.5) + noise, noise)
    )
    ((step, line),) = found
    assert (step.column, step.shape, step.knot, line) == (2, Shape.STEP_UP, pytest.approx(0.5, abs=0.05), Factor(4))
    assert nothing == []
    assert np.array_equal(evaluate([(), *found], x), [np.ones(2000), x[4] * (x[2] > step.knot)])


def test_stepwise_swaps_a_decoy_for_the_true_columns(random):
    a, b, noise, junk = random.standard_normal((4, 500))
    columns = np.array([np.ones(500), a + b + 0.5 * junk, a, b, random.standard_normal(500), a + b + 0.3 * noise])
    assert stepwise(columns @ columns.T, np.full(5, 10.0), 1, 2, 500, 5).tolist() == [True, False, True, True, False]


def test_a_fold_never_sees_its_test_rows_responses(random):
    x, train, test = random.standard_normal((3, 400)), np.arange(300), np.arange(300, 400)
    y = x[0] ** 2 + random.standard_normal(400)
    tasks = [task_of(x, each) for each in (y, np.append(y[train], y[test] + 50))]
    one, other = (
        Fold(task, train, test).margins([linear, adaptive, quadratic, network, oblique], test) for task in tasks
    )
    assert np.array_equal(one, other)
    errors = np.mean((one[:, 0] - y[test]) ** 2, axis=1)
    assert errors[1:].max() < 0.6 * errors[0]


def test_the_networks_gradient_is_that_of_its_loss(random):
    lines, target, start = random.standard_normal((5, 60)), random.standard_normal(60), random.standard_normal((3, 5))

    def loss(flat):
        inward, coefficients = flat.reshape(3, 5)[:, :-1], flat.reshape(3, 5)[:, -1]
        return np.linalg.lstsq(lines.T, target - coefficients @ np.maximum(inward @ lines[:4], 0))[1][0] ** 0.5

    gradient = _loss_gradient(start, lines, np.linalg.pinv(lines.T), target)
    assert gradient.ravel() == pytest.approx(approx_fprime(start.ravel(), loss), abs=1e-4)


@pytest.mark.parametrize("rows", [1500, 16_000])
def test_the_network_finds_the_direction_of_a_bend_that_no_line_shows(random, rows):
    x, direction = random.standard_normal((20, rows)), np.full(20, 20**-0.5)
    y = 2 * np.abs(direction @ x) + 3 * x[0] + random.standard_normal(rows)
    learnt, _ = learn_hinges(x, x[:0], y, np.ones(rows), 0.05)
    assert np.sum((learnt @ direction) ** 2) > 0.8 * np.sum(learnt**2)


def test_the_blend_weighs_independent_errors_by_their_precision(random):
    x = random.standard_normal((1, 20_000))
    members = x + np.array([[1], [2], [100]]) * random.standard_normal((3, 20_000))
    assert blend_weights(task_of(x, x[0]), members) == pytest.approx([0.8, 0.2, 0], abs=0.02)


def test_only_heavy_tails_get_normal_scores(random):
    normal = random.standard_normal(5000)
    skewed = (np.exp(normal) - np.exp(normal).mean()) / np.exp(normal).std()
    assert (is_heavy_tailed(normal), is_heavy_tailed(skewed)) == (False, True)
    assert np.corrcoef(normal_scores(skewed), normal)[0, 1] > 0.999
