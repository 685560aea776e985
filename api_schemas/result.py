"""The result of one analysis."""

from typing import Any, Literal

from pydantic import field_validator

from api_schemas.balance import Balance, Overlap
from api_schemas.base import Figure, Model
from api_schemas.errors import Problem
from api_schemas.model_summary import ModelSummary
from api_schemas.spec import Estimand, Missing, Spec

SeMethod = Literal[
    "stratified",
    "influence",
    "influence_fitted_score",
    "matched_sets",
    "abadie_imbens",
    "abadie_imbens_fitted_score",
    "clustered",
    "bootstrap",
]
VerdictLevel = Literal["ok", "caution", "unreliable"]


class Ratio(Model):
    """A figure is null where it has no bound, as when the control arm has no events."""

    estimate: Figure
    ci: tuple[Figure, Figure]


class Textbook(Model):
    """The symmetric Wald interval and its test, as Godfrey's equation 1.8 or Stata gives them."""

    se: float
    ci: tuple[float, float]
    z: Figure
    p_value: Figure


class Stratum(Model):
    stratum: int
    """From 1, as in the `set` column of the rows."""
    score_min: float
    score_max: float
    n_treated: int
    n_control: int
    share: float
    """Of the target population."""
    mean_treated: Figure = None
    mean_control: Figure = None
    effect: Figure = None
    """With an outcome model, after its adjustment."""
    se: Figure = None


class Arm(Model):
    label: str
    n: int
    ess: float
    """The effective sample size after adjustment."""


class Dropped(Model):
    reason: str
    """As in the `excluded` column of the rows."""
    rows: int
    treated: int
    control: int


class Imputed(Model):
    name: str
    rows: int
    fill: Literal["median", "regression", "multiple"] = "median"
    """With `median`, a category's gaps are a level of their own."""


class Shift(Model):
    name: str
    level: str | None
    mean_before: float
    mean_after: float
    smd: Figure


class PopulationChange(Model):
    """How the rows that the effect describes differ from those that the estimand names."""

    message: str
    share_left_out: float
    shifts: list[Shift]
    """The covariates that moved most."""


class SampleSummary(Model):
    rows_received: int
    rows_analysed: int
    treated: Arm
    control: Arm
    dropped: list[Dropped]
    imputed: list[Imputed]
    clusters: int | None = None
    population_change: PopulationChange | None = None


class DesignSummary(Model):
    adjustment: str
    strata_requested: int | None = None
    strata_used: int | None = None
    matched_sets: int | None = None
    total_distance: Figure = None
    """In matching, the sum of the score differences over matched pairs."""
    trim_bounds: tuple[float, float] | None = None


class Reason(Model):
    code: str
    message: str


class Verdict(Model):
    level: VerdictLevel
    reasons: list[Reason]


class EValue(Model):
    estimate: Figure
    ci: Figure
    """For the end of the interval that is nearer to no effect."""
    meaning: str


class RosenbaumBound(Model):
    gamma: float
    p_value: Figure


class RosenbaumBounds(Model):
    gamma: Figure
    """The hidden bias in the odds of treatment at which the effect stops being significant."""
    bounds: list[RosenbaumBound]
    meaning: str


class Robustness(Model):
    value: Figure
    """The share of the remaining variance of treatment and outcome that a confounder must explain."""
    value_at_alpha: Figure
    strongest_covariate: str | None
    r2_treatment: Figure
    r2_outcome: Figure
    meaning: str


class Sensitivity(Model):
    e_value: EValue | None
    rosenbaum: RosenbaumBounds | None
    robustness: Robustness | None


class Imputation(Model):
    count: int
    missing_information: float
    """The share of the estimate's variance that is due to the gaps."""


class Remedy(Model):
    """The effect under another setting of `missing`. For `impute` it is from three imputations."""

    missing: Missing
    estimate: float
    se: float


class Effect(Model):
    outcome: str | None = None
    arm: str | None = None
    """The level of the treatment that is compared with the control."""
    negative_control: bool = False
    estimand: Estimand
    estimate: float
    """Treated minus control, in the outcome's units; for a binary outcome, the risk difference."""
    se: float
    """The distance to the end of the 95% interval that faces 0, over 1.96."""
    se_method: SeMethod
    ci: tuple[float, float]
    """Longer on the side of the outcome's tail."""
    z: Figure
    p_value: Figure
    p_value_adjusted: Figure = None
    """Allowing for all the job's effects but negative controls, which allow for each other."""
    significant: bool
    """Just when `ci` leaves out 0, and each ratio's leaves out 1."""
    textbook: Textbook | None = None
    """For any method but `auto`."""
    mean_treated: float
    """The target population's mean outcome (or risk) under treatment."""
    mean_control: float
    unadjusted: float
    outcome_sd: Figure = None
    outcomes_missing: int = 0
    """Rows of the design that lack this outcome, and that rows like them stand in for."""
    imputation: Imputation | None = None
    remedies: list[Remedy] = []
    """The others that were tried, where the covariates' gaps left a doubt."""
    event: str | None = None
    """For a binary outcome, the level that counts as the event."""
    risk_ratio: Ratio | None = None
    odds_ratio: Ratio | None = None
    mean_ratio: Ratio | None = None
    """For an outcome that is never negative: the mean under treatment over that under control."""
    verdict: Verdict | None = None
    """The design's reasons, and this effect's own."""
    sensitivity: Sensitivity | None = None


class Subgroup(Model):
    level: str
    n_treated: int
    n_control: int
    effect: Effect | None = None
    """On the first outcome."""
    effects: list[Effect] = []
    asamd: Figure = None
    """Over main effects, after adjustment."""
    max_smd: Figure = None
    verdict: Verdict | None = None
    error: Problem | None = None
    """Why it lacks one or all of the effects."""


class Heterogeneity(Model):
    """The Wald test that the subgroups' effects are equal."""

    outcome: str | None = None
    statistic: float
    df: int
    p_value: float
    p_value_holm: float
    """Allowing for the number of subgroup columns."""
    left_out: list[str] = []
    """The levels that it does not cover, as their effect is `unreliable`."""


class Subgroups(Model):
    name: str
    levels: list[Subgroup]
    test: Heterogeneity | None
    """For the first outcome."""
    tests: list[Heterogeneity] = []


class Provenance(Model):
    spec: Spec
    data_sha256: str | None
    """Of the uploaded file; for a data frame, of the columns used."""
    versions: dict[str, str]
    seconds: dict[str, float]

    @field_validator("spec", mode="before")
    @classmethod
    def _as_it_ran(cls, spec: Any) -> Any:
        """Format 1 had no `missing_outcome`, and dropped those rows whatever today's default is."""
        return {"missing_outcome": "drop"} | spec if isinstance(spec, dict) and spec.get("outcome") else spec


class Result(Model):
    effect: Effect | None
    """The first of `effects`. Null for a spec with no outcome."""
    effects: list[Effect] = []
    """In the spec's order of outcomes. `strata`, `outcome_model` and `sensitivity` are the first's."""
    verdict: Verdict
    """The design's and the first effect's, with any negative control's."""
    percent_bias_reduction: Figure
    """Of the propensity score."""
    design: DesignSummary
    strata: list[Stratum]
    balance: Balance
    overlap: Overlap
    sample: SampleSummary
    model: ModelSummary
    outcome_model: ModelSummary | None
    sensitivity: Sensitivity | None
    subgroups: list[Subgroups]
    notes: list[Reason]
    """What was done to the input that does not bear on trust, such as a constant column left out."""
    downloads: list[str]
    """Tables with a download: `rows`, `data`, `pairs`, and any of `strata`, `balance`, `stratum_tests` and
    `coefficients` that is cut short here."""
    provenance: Provenance
