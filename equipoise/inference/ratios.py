"""Ratios of the arms' means."""

from dataclasses import replace

import numpy as np

from api_schemas.result import Ratio
from equipoise.inference.estimates import Estimates
from equipoise.numerics.arrays import Floats


def ratio_to_control(means: Estimates, logs: Floats, slopes: Floats, arm: int, alpha: float) -> Ratio:
    """exp(g(mean of the arm) - g(mean of the control)), with the delta method's interval on the log scale.

    `logs` and `slopes` are g and its derivative at each arm's mean.
    """
    pair = np.eye(len(logs))[[arm]] - np.eye(len(logs))[[-1]]
    log_ratio = replace(means, influence=None).transformed(pair @ logs, pair * slopes)
    low, high = np.exp(np.minimum(log_ratio.intervals(alpha)[0], 700))
    return Ratio(estimate=np.exp(log_ratio.values[0]), ci=(low, high))
