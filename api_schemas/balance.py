"""Balance and overlap, as a result reports them."""

from typing import Literal

from api_schemas.base import Figure, Model


class ArmTest(Model):
    """Whether the arms' means differ: Welch's t, or the two-proportion z for a 0/1 column or a level."""

    test: Literal["t", "z"]
    mean_treated: Figure
    mean_control: Figure
    statistic: Figure
    p_value: Figure
    pooled_statistic: Figure
    """The t with a pooled variance."""
    pooled_p_value: Figure


class StratumTest(ArmTest):
    stratum: int
    name: str
    level: str | None


class CovariateBalance(Model):
    """Of the observed values. The gaps have a row of their own, as the level `(missing)`."""

    name: str
    level: str | None
    share_missing: float = 0
    """Of the rows received."""
    smd_before: Figure
    smd_after: Figure
    percent_bias_reduction: Figure
    variance_ratio_before: Figure
    variance_ratio_after: Figure
    ks_before: Figure
    ks_after: Figure
    test_before: ArmTest


class BeforeAfter(Model):
    before: Figure
    after: Figure


class Asamd(Model):
    """The mean absolute standardised difference over each kind of term."""

    main: BeforeAfter
    squares: BeforeAfter
    interactions: BeforeAfter
    overall: BeforeAfter
    """The mean of the three."""


class Histogram(Model):
    """Each arm's share in each bin."""

    edges: list[float]
    treated_before: list[float]
    control_before: list[float]
    treated_after: list[float]
    control_after: list[float]


class Distribution(Histogram):
    name: str


class Balance(Model):
    denominator: Literal["pooled", "treated", "control"]
    """Whose unadjusted standard deviation divides the differences."""
    covariates: list[CovariateBalance]
    asamd: Asamd
    stratum_tests: list[StratumTest]
    stratum_tests_run: int
    stratum_tests_significant: int
    distributions: list[Distribution]
    """Of the continuous covariates; with many, of the least balanced."""


class RowWeight(Model):
    row: int
    treated: bool
    weight: float
    share: float
    """Of its arm's total weight."""


class Overlap(Model):
    histogram: Histogram
    common_support: tuple[float, float] | None
    """The range of scores that both arms reach."""
    extrapolated_share: float
    """The share of the target population with nobody comparable in the other arm."""
    scores_clipped: int
    """Rows whose score, or under `auto` whose residual's weight, was bounded."""
    largest_weights: list[RowWeight]
