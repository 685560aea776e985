"""Runs one Python peer. Each line of input is a JSON request {work, file}; each line of output its answer."""

import contextlib
import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def covariates(data: pd.DataFrame) -> pd.DataFrame:
    return pd.get_dummies(data.drop(columns=["z", "y"]), dtype=float)


def dowhy(data: pd.DataFrame) -> dict[str, Any]:
    from dowhy import CausalModel

    model = CausalModel(data.astype({"z": bool}), "z", "y", common_causes=list(data.columns.drop(["z", "y"])))
    estimate = model.estimate_effect(
        model.identify_effect(proceed_when_unidentifiable=True),
        method_name="backdoor.propensity_score_stratification",
        method_params={"num_strata": 5, "clipping_threshold": 1},
    )
    return {"estimate": float(estimate.value)}


def doubleml(data: pd.DataFrame) -> dict[str, Any]:
    from doubleml import DoubleMLData, DoubleMLIRM
    from lightgbm import LGBMClassifier, LGBMRegressor

    settings = {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 8, "verbose": -1}
    arrays = DoubleMLData.from_arrays(covariates(data).to_numpy(), data["y"].to_numpy(), data["z"].to_numpy())
    np.random.seed(1)  # noqa: NPY002 - DoubleML draws its folds from the global generator
    fit = DoubleMLIRM(arrays, LGBMRegressor(**settings), LGBMClassifier(**settings)).fit()
    return {"estimate": float(fit.coef[0]), "se": float(fit.se[0])}


def exact_svm(data: pd.DataFrame) -> dict[str, Any]:
    """One fit, whose margins are cut into five strata."""
    from sklearn.preprocessing import scale
    from sklearn.svm import SVC

    x = scale(covariates(data))
    strata = pd.qcut(SVC().fit(x, data["z"]).decision_function(x), 5, labels=False)
    weights = data.groupby(strata)["z"].transform("size") / data.groupby([strata, "z"])["z"].transform("size")
    treated, control = (np.average(data["y"], weights=weights * (data["z"] == arm)) for arm in (1, 0))
    return {"estimate": float(treated - control), "weights": weights.tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    works = {work.__name__: work for work in (dowhy, doubleml, exact_svm)}
    for line in sys.stdin:
        request = json.loads(line)
        start = time.perf_counter()
        with contextlib.redirect_stdout(sys.stderr):
            answer = works[request["work"]](pd.read_csv(request["file"]))
        answer["seconds"] = time.perf_counter() - start
        # Not ru_maxrss, which starts from the size of the process that started this one.
        answer["megabytes"] = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        print(json.dumps(answer), flush=True)
