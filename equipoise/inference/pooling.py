"""Pooling the analyses of several imputations (Rubin 1987)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equipoise.inference.estimates import Estimates


def pool(each: Sequence[Estimates]) -> Estimates:
    """The mean of m estimates, with the covariance W + (1 + 1 / m) B from those within and between them.

    The degrees of freedom are Barnard and Rubin's (1999), for the contrast that lacks the most information. The
    influence values are the first's, for correlations with other estimates.
    """
    values, complete_df = np.array([estimates.values for estimates in each]), each[0].df
    within = np.mean([estimates.covariance for estimates in each], axis=0)
    share = missing_information(each)
    observed_df = complete_df * (1 - 2 / (complete_df + 3)) * (1 - share)
    df = 1 / (share**2 / (len(each) - 1) + 1 / observed_df + 1e-300)
    total = within + (1 + 1 / len(each)) * np.cov(values.T)
    return replace(each[0], values=values.mean(axis=0), covariance=total, df=max(df, 1))


def missing_information(each: Sequence[Estimates]) -> float:
    """(1 + 1 / m) B / T: the largest share, over the arms' differences from the control, that is due to the gaps."""
    arms = len(each[0].values)
    differences = [estimates.contrast(np.eye(arms)[:-1] - np.eye(arms)[-1]) for estimates in each]
    between = (1 + 1 / len(each)) * np.var([difference.values for difference in differences], axis=0, ddof=1)
    within = np.mean([difference.se**2 for difference in differences], axis=0)
    return float(np.minimum(between / (between + within + 1e-300), 1 - 1e-9).max())
