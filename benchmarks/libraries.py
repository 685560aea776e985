"""Our own numerics beside the libraries' on the same work: python -m benchmarks.libraries"""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import xgboost
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from api_schemas.limits import Limits
from api_schemas.spec import Spec
from benchmarks.pages import hardware, publish, table
from benchmarks.survey import shapes
from equipoise.data.sample import Sample
from equipoise.design.adjusting import make_design
from equipoise.design.design import Design
from equipoise.design.scores import Scores
from equipoise.diagnostics.differences import standardised_differences
from equipoise.diagnostics.distributions import ArmShares
from equipoise.diagnostics.overlap import area_under_curve
from equipoise.numerics.arrays import Floats
from equipoise.numerics.links import log_odds
from equipoise.numerics.newton import minimise
from equipoise.pipeline import design_study
from equipoise.plan import Plan
from equipoise.propensity.forest import bag_size
from equipoise.propensity.learner import fit_scores
from equipoise.propensity.scoring import platt_scaling
from equipoise.propensity.svm import squared_hinge
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import ONE_THREAD
from equipoise.study import read_study

# A piece's name, and its contenders by name, of which ours is the first.
Races = Iterator[tuple[str, dict[str, Callable[[], object]]]]
TREES = 50


def timed(work: Callable[[], object]) -> tuple[float, object]:
    """The least of as many turns as fit in half a second."""
    seconds: list[float] = []
    while sum(seconds) < 0.5:
        began = time.perf_counter()
        answer = work()
        seconds.append(time.perf_counter() - began)
    return min(seconds), answer


def calibrated(chances: Floats, sample: Sample) -> Scores:
    margins = log_odds(chances.clip(1e-3, 1 - 1e-3))
    return Scores(platt_scaling(margins, sample)(margins))


def scikit_forest(sample: Sample, settings: dict[str, int]) -> Scores:
    sizes = {"min_samples_split": settings["min_split"], "min_samples_leaf": settings["min_leaf"]}
    columns, bag = settings.get("columns_per_split"), bag_size(len(sample))
    forest = RandomForestRegressor(
        TREES, max_features=columns, max_samples=bag, oob_score=True, random_state=0, **sizes
    )
    return calibrated(forest.fit(sample.predictors.values, sample.treatment).oob_prediction_, sample)


def xgboost_forest(sample: Sample, settings: dict[str, int]) -> Scores:
    """It keeps no out-of-bag scores, so each tree is grown on its bag's weights and asked by itself.

    It has no least node to split either. Leaves of a third of that size give as many leaves.
    """
    x, z, random = sample.predictors.values, sample.treatment, np.random.default_rng(0)
    share, leaf = settings.get("columns_per_split", x.shape[1]) / x.shape[1], settings["min_split"] / 3
    tree = {
        "eta": 1,
        "max_depth": 30,
        "lambda": 0,
        "base_score": 0,
        "min_child_weight": leaf,
        "colsample_bynode": share,
    }
    data, quick = xgboost.QuantileDMatrix(x, z, nthread=1), np.ascontiguousarray(x, np.float32)
    booster, sums, votes = xgboost.Booster(tree | {"nthread": 1}, [data]), np.full(len(z), z.mean()), np.ones(len(z))
    for number in range(TREES):
        copies = np.bincount(random.integers(len(z), size=bag_size(len(z))), minlength=len(z))
        booster.boost(data, number, grad=-z * copies, hess=1.0 * copies)
        sums += booster.inplace_predict(quick, iteration_range=(number, number + 1)) * (copies == 0)
        votes += copies == 0
    return calibrated(sums / votes, sample)


def forests(sample: Sample, question: dict[str, object]) -> Races:
    for name, method in (("Bagged trees", "bagged_cart"), ("Random forest", "random_forest")):
        spec = Spec(**question, method=method, tuning="none", hyperparameters={"trees": TREES})
        ours = partial(fit_scores, sample, Plan.of(spec, Limits()).learner, ONE_THREAD, Stages())
        settings = ours().summary.hyperparameters
        libraries = {"scikit-learn": scikit_forest, "XGBoost": xgboost_forest}
        yield name, {"ours": ours} | {each: partial(fit, sample, settings) for each, fit in libraries.items()}


def others(design: Design, question: dict[str, object]) -> Races:
    def regression(method: str) -> Callable[[], object]:
        learner = Plan.of(Spec(**question, method=method), Limits()).learner
        return lambda: fit_scores(sample, learner, ONE_THREAD, Stages()).values

    sample, scores = design.sample, design.scores
    x, z, weight = sample.predictors.values, sample.treatment, sample.weight
    yield (
        "Newton's method: logistic",
        {
            "ours": regression("logistic"),
            "scikit-learn": lambda: LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(x, z),
            "statsmodels": lambda: sm.Logit(z, sm.add_constant(x)).fit(disp=0),
        },
    )
    yield (
        "Newton's method: probit",
        {"ours": regression("probit"), "statsmodels": lambda: sm.Probit(z, sm.add_constant(x)).fit(disp=0)},
    )
    part = sample.subsample(20_000)
    features = np.asfortranarray(
        Nystroem(gamma=0.25 / x.shape[1], n_components=200).fit_transform(part.predictors.values)
    )
    penalty = np.append(0, np.full(200, 1 / 3))
    yield (
        "Newton's method: SVM",
        {
            "ours": lambda: minimise(
                squared_hinge, features, part.treatment, part.weight, penalty=penalty, tolerance=1e-4
            ),
            "scikit-learn": lambda: LinearSVC(C=3, dual=False, tol=1e-3).fit(features, part.treatment),
        },
    )
    yield (
        "AUC, on the order that strata need anyway",
        {
            "ours": lambda: area_under_curve(sample, scores),
            "scikit-learn": lambda: roc_auc_score(z, scores.values, sample_weight=weight),
        },
    )
    shares, column = ArmShares(sample, design.weights), max(x.T[:20], key=lambda values: len(np.unique(values)))
    yield (
        "KS distances (SciPy's has no weights)",
        {
            "ours": lambda: shares.compare(column),
            "SciPy": lambda: stats.ks_2samp(*(column[arm] for arm in sample.arms), method="asymp"),
        },
    )
    cells = sample.arms.cells(design.sets, weight)
    groups = pd.DataFrame(x).groupby(cells.index)
    yield (
        "Means and variances in strata",
        {
            "ours": lambda: [cells.moments(values) for values in x.T],
            "pandas": lambda: (groups.mean(), groups.var()),
        },
    )


def imbalance(scores: Scores, design: Design) -> float:
    weights = make_design(design.sample, scores, design.options).weights
    return standardised_differences(design.sample, weights, design.population).asamd().main.after


def measure(frames: list[pl.DataFrame]) -> list[list[str]]:
    ratios, balance, rivals = defaultdict(list), defaultdict(list), {}
    for frame in frames:
        question = {"treatment": "z", "covariates": frame.drop("z", "y").columns}
        spec = Spec(**question, method="logistic")
        design = design_study(
            read_study(frame, spec, Limits())[0].columns, Plan.of(spec, Limits()), ONE_THREAD, Stages()
        )[1]
        for piece, contenders in (*forests(design.sample, question), *others(design, question)):
            ours, *libraries = map(timed, contenders.values())
            quickest = min(libraries, key=lambda turn: turn[0])
            ratios[piece].append(quickest[0] / ours[0])
            rivals[piece] = ", ".join(list(contenders)[1:])
            if isinstance(ours[1], Scores):
                balance[piece].append([imbalance(scores, design) for _, scores in (ours, quickest)])
    return [
        [
            piece,
            rivals[piece],
            *(f"{ratio:.1f}" for ratio in each),
            f"**{stats.gmean(each):.1f}**",
            " / ".join(f"{asamd:.3f}" for asamd in np.mean(balance[piece], axis=0)) if balance[piece] else "",
        ]
        for piece, each in ratios.items()
    ]


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rows = measure(list(shapes().values()))
    heads = ["Times as fast", "As the quicker of", *(name.partition(":")[0] for name in shapes()), "Mean"]
    figures = table([*heads, "ASAMD, ours / its"], rows)
    publish("architecture.md", "libraries", f"{figures}\n\nMeasured on {hardware()}.")
