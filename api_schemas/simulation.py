"""Simulation studies: designs with a known effect, and how analyses fare on them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, ValidationError, model_validator

from api_schemas.base import Figure, Model, RequestModel
from api_schemas.comparison import Analyses, overridden
from api_schemas.errors import Problem, invalid_request
from api_schemas.spec import Seed, Spec, refusal

Coefficient = Annotated[float, Field(ge=-100, le=100)]


class Godfrey(RequestModel):
    """Godfrey (2021), chapter 5. The analyst sees x1, x2 and v."""

    effect: Coefficient = 2

    def covariate_names(self) -> list[str]:
        return ["x1", "x2", "v"]


class Godfrey1(Godfrey):
    name: Literal["godfrey_1"]


class Godfrey2(Godfrey):
    name: Literal["godfrey_2"]
    strength: Coefficient = 1
    """The coefficient of both x1 and x2 in the outcome."""


class Godfrey3a(Godfrey):
    name: Literal["godfrey_3a"]
    interaction: Coefficient = 1
    """f3, the coefficient of x1 x2 in the log-odds of treatment."""


class Godfrey3b(Godfrey):
    name: Literal["godfrey_3b"]
    confounding: Coefficient = 1
    """f4, by which a hidden 0/1 confounder lowers the log-odds of treatment."""


class Keller(RequestModel):
    """Keller, Kim and Steiner (2013), study 1."""

    name: Literal["keller"]
    scenario: Literal["AA", "AB", "BA", "BB"] = "BB"
    """Selection, then outcome: A has main effects alone, B adds squares and products."""
    covariates: Annotated[int, Field(ge=12, le=200)] = 12
    higher_order_terms: Annotated[int, Field(ge=0, le=9)] = 9
    strength: Annotated[float, Field(ge=0, le=10)] = 1
    """Multiplies the coefficients of the higher-order terms."""
    effect: Coefficient = -0.4

    def covariate_names(self) -> list[str]:
        return _numbered(self.covariates)


class KangSchafer(RequestModel):
    """Kang and Schafer (2007): the analyst sees only nonlinear functions of the confounders."""

    name: Literal["kang_schafer"]

    def covariate_names(self) -> list[str]:
        return _numbered(4)


class Steps(RequestModel):
    """Steps, a sine and a kink confound an effect that varies from row to row."""

    name: Literal["steps"]

    def covariate_names(self) -> list[str]:
        return _numbered(10)


class Linear(RequestModel):
    """Logistic selection and a linear outcome, for checking standard errors where the models are right.

    The data have the columns `cluster` and `weight`, for an analysis to name.
    """

    name: Literal["linear"]
    effect: Coefficient = 1
    cluster_size: Annotated[int, Field(ge=1, le=1000)] = 1
    """Rows of a cluster share part of their noise, their covariates and their leaning to treatment."""
    survey: bool = False
    """Draw a sample in which rows with a larger effect are over-represented."""

    def covariate_names(self) -> list[str]:
        return _numbered(4)


def _numbered(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


SimulationDesign = Godfrey1 | Godfrey2 | Godfrey3a | Godfrey3b | Keller | KangSchafer | Steps | Linear


class Vary(RequestModel):
    parameter: str
    """`n`, or a numeric parameter of the design."""
    values: Annotated[list[float], Field(min_length=1, max_length=25)]


class SimulationSpec(RequestModel):
    design: Annotated[SimulationDesign, Field(discriminator="name")]
    n: Annotated[StrictInt, Field(ge=20, le=1_000_000)] = 2_000
    replications: Annotated[StrictInt, Field(ge=2, le=10_000)] = 100
    seed: Seed = 0
    analyses: Analyses
    """Partial specs. The treatment is `z`, the outcome `y`, and the covariates are the design's."""
    vary: Vary | None = None
    """Repeat the study at each value of one parameter."""

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        for setting in self.settings():
            setting.members()
        return self

    def settings(self) -> list["SimulationSpec"]:
        """One study for each varied value, or this one alone."""
        if self.vary is None:
            return [self]
        return [self._at(self.vary.parameter, value) for value in self.vary.values]

    def members(self) -> list[Spec]:
        base = {"treatment": "z", "outcome": "y", "covariates": self.design.covariate_names()}
        return overridden(base, self.analyses)

    def _at(self, parameter: str, value: float) -> "SimulationSpec":
        fields: dict[str, Any] = self.model_dump(include={*SimulationSpec.model_fields} - {"vary"})
        (fields if parameter == "n" else fields["design"])[parameter] = int(value) if value % 1 == 0 else value
        try:
            return SimulationSpec.model_validate(fields)
        except ValidationError as error:
            raise refusal("vary", str(invalid_request(error))) from None


class Estimated(Model):
    value: Figure
    mc_error: Figure
    """The Monte Carlo standard error."""


class Performance(Model):
    """One analysis at one setting, over the replications in which it gave an answer."""

    analysis: int
    label: str
    value: Figure
    """Of the varied parameter."""
    truth: Figure
    replications: int
    failures: int
    first_error: Problem | None
    mean_estimate: Figure
    bias: Estimated
    percent_bias: Estimated
    mse: Estimated
    se: Estimated
    """The standard deviation of the estimates."""
    reported_se: Estimated
    """The mean of the standard errors that the analysis gave."""
    coverage: Estimated
    asamd_main: Estimated
    asamd_squares: Estimated
    asamd_interactions: Estimated
    verdict_ok: Estimated
    """The share of verdicts that were `ok`."""


class SimulationResult(Model):
    parameter: str | None
    """What was varied."""
    performance: list[Performance]
