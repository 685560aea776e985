"""The spec of one analysis, and the rules on which options go together."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, StringConstraints, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from api_schemas.adjustments import ADJUSTMENTS, Adjustment
from api_schemas.base import RequestModel
from api_schemas.errors import invalid_request, quoted
from api_schemas.methods import METHODS, TUNABLE, Method

Estimand = Literal["ate", "att", "atc", "ato"]
Tuning = Literal["balance", "prediction", "none"]
Missing = Literal["auto", "impute", "indicator", "drop", "error"]
Name = Annotated[str, StringConstraints(min_length=1, max_length=500)]
Names = Annotated[list[Name], Field(max_length=10_000)]
Level = StrictBool | StrictInt | float | Name
Probability = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[StrictInt, Field(ge=0, lt=2**32)]
MOST_DEFAULT_IMPUTATIONS = 50


class Options(RequestModel):
    """How to analyse. Null stands for the default, which may depend on other options."""

    categorical: Names = []
    """Numeric columns that are categories. Text columns always are."""
    terms: Annotated[list[Annotated[list[Name], Field(min_length=2, max_length=4)]], Field(max_length=2_500)] = []
    """Extra products of covariates in the propensity model, such as [["age", "age"], ["age", "sex"]]."""
    method: Method = "auto"
    """How the propensity score is fitted."""
    score_column: Name | None = None
    """The column of scores, for method `provided`."""
    hyperparameters: dict[str, Any] = {}
    """Per method; `GET /v1/methods` lists them. One that is given is not tuned."""
    tuning: Tuning | None = None
    """Default: `balance` where the method has something to tune."""
    adjustment: Adjustment = "stratification"
    strata: Annotated[StrictInt, Field(ge=2, le=100_000)] | Literal["auto"] | None = None
    """The number of strata. Default: `auto`, which grows with the sample."""
    estimand: Estimand = "ate"
    """Whose effect: everyone's, the treated's, the controls', or the overlap population's."""
    outcome_model: Literal["none", "linear", "auto"] | None = None
    """Default: `auto` when the method is `auto`, else `none`."""
    outcome_covariates: Annotated[Names, Field(min_length=1)] | None = None
    """The outcome model's columns. Default: the covariates."""
    missing: Missing = "auto"
    """What to do with gaps in covariates. `auto` keeps to complete rows where a column's gaps matter, and fills the
    rest. `impute` is multiple imputation, which reads the outcomes."""
    imputations: Annotated[StrictInt, Field(ge=2, le=200)] | None = None
    """For `impute`. Default: one for each percent of information that is missing, from 10 to 50."""
    missing_outcome: Literal["weight", "drop"] | None = None
    """Keep a row with no outcome in the design and let rows like it stand in, or drop it for that outcome.
    Default: `weight` under method `auto` or with several outcomes, else `drop`."""
    trim: Literal["common_support", "crump"] | tuple[Probability, Probability] | None = None
    """Leave out rows with extreme scores: by a rule, or outside these bounds."""
    ratio: Annotated[StrictInt, Field(ge=1, le=20)] | None = None
    """Matches per row, in nearest matching. Default: 1."""
    replace: StrictBool | None = None
    """Whether a row may be matched more than once. Default: true."""
    caliper: Annotated[float, Field(gt=0)] | None = None
    """The widest match, in standard deviations of the score's logit."""
    exact: Annotated[list[Name], Field(max_length=20)] = []
    """Columns on which the rows of a stratum or matched set must agree."""
    subgroups: Annotated[list[Name], Field(max_length=10)] = []
    """Columns within whose levels the analysis is repeated."""
    cluster: Name | None = None
    """The column that names groups of rows that are not independent."""
    sample_weight: Name | None = None
    """The column of survey weights."""
    bootstrap: Annotated[StrictInt, Field(ge=20, le=10_000)] | None = None
    """The number of draws, to take the standard error from a bootstrap of the whole analysis."""
    alpha: Annotated[float, Field(ge=1e-9, lt=1)] = 0.05
    seed: Seed = 0


class OutcomeSpec(RequestModel):
    column: Name
    value: Level | None = None
    """The level that counts as the event. Needed for two levels other than 0/1, true/false or yes/no."""
    negative_control: StrictBool = False
    """The treatment cannot have changed it, so an effect on it is a sign of confounding."""
    winsorise: Annotated[float, Field(gt=0.5, lt=1)] | tuple[Probability, Probability] | None = None
    """The quantile, over both arms, above which values are cut, such as 0.99; or a lower and an upper one."""

    @model_validator(mode="after")
    def _check_quantiles(self) -> Self:
        if isinstance(self.winsorise, tuple) and self.winsorise[0] >= self.winsorise[1]:
            raise refusal("outcomes", "The lower quantile of `winsorise` must be below the upper")
        return self


class Question(RequestModel):
    """What to estimate."""

    treatment: Name
    outcome: Name | None = None
    """The short form of `outcomes`, for one. With neither, the result is the design and its balance alone."""
    outcomes: Annotated[list[Name | OutcomeSpec], Field(max_length=50)] = []
    """All are estimated on one design."""
    covariates: Annotated[Names, Field(min_length=1)]
    treated_value: Level | None = None
    """The level that counts as treated. Needed unless the column is 0/1, true/false or yes/no."""
    outcome_value: Level | None = None
    """The level of a binary outcome that counts as the event, under the same rule."""
    id_column: Name | None = None
    """The column that identifies rows. Downloads carry it unchanged, as `id`."""

    def outcome_specs(self) -> list[OutcomeSpec]:
        """In full, whichever way they were given."""
        if self.outcome:
            return [OutcomeSpec(column=self.outcome, value=self.outcome_value)]
        return [OutcomeSpec(column=each) if isinstance(each, str) else each for each in self.outcomes]


@dataclass(frozen=True)
class Condition:
    """When an option applies, and its default there."""

    applies: Callable[[Options], bool]
    needs: str
    default: Any = None


def _adjustments_with(attribute: str, value: str) -> str:
    names = [f"'{name}'" for name, record in ADJUSTMENTS.items() if value in getattr(record, attribute)]
    return f"adjustment {' or '.join(names)}"


def _of_adjustment(option: str, default: Any = None) -> Condition:
    return Condition(
        lambda o: option in ADJUSTMENTS[o.adjustment].options, _adjustments_with("options", option), default
    )


CONDITIONAL_OPTIONS = {
    "strata": _of_adjustment("strata", "auto"),
    "ratio": _of_adjustment("ratio", 1),
    "replace": _of_adjustment("replace", True),
    "caliper": _of_adjustment("caliper"),
    "exact": _of_adjustment("exact", []),
    "imputations": Condition(lambda o: o.missing == "impute", "missing 'impute'"),
    "score_column": Condition(lambda o: METHODS[o.method].reads_scores, "method 'provided'"),
    "terms": Condition(lambda o: not METHODS[o.method].reads_scores, "a method that fits scores", []),
}


def refusal(field: str, reason: str) -> PydanticCustomError:
    """A validator's error that names its field."""
    return PydanticCustomError("invalid_spec", "{reason}", {"field": field, "reason": reason})


class Spec(Options, Question):
    """One analysis. Once validated, every default that applies is filled in."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._fill_defaults()
        self._check_hyperparameters()
        self._check_roles()
        self._check_combinations()
        return self

    def columns(self) -> list[str]:
        """Every column that the analysis reads."""
        return list(dict.fromkeys(name for names in self.roles().values() for name in names))

    def roles(self) -> dict[str, list[str]]:
        """The columns that each field names."""
        single = ("treatment", "outcome", "score_column", "cluster", "sample_weight", "id_column")
        several = ("covariates", "outcome_covariates", "exact", "subgroups")
        roles = {field: [name] for field in single if (name := getattr(self, field))}
        roles["outcomes"] = [] if self.outcome else [each.column for each in self.outcome_specs()]
        return roles | {field: getattr(self, field) or [] for field in several}

    def _fill_defaults(self) -> None:
        for field, condition in CONDITIONAL_OPTIONS.items():
            value = getattr(self, field)
            if not condition.applies(self):
                if value not in (None, []):
                    raise refusal(field, f"This option needs {condition.needs}")
            elif value is None:
                setattr(self, field, condition.default)
        outcomes = len(self.outcome_specs())
        self.tuning = self.tuning or ("balance" if self.method in TUNABLE else "none")
        self.outcome_model = self.outcome_model or (METHODS[self.method].outcome_model if outcomes else "none")
        if outcomes and not self.missing_outcome:
            self.missing_outcome = "weight" if outcomes > 1 else METHODS[self.method].missing_outcome

    def _check_hyperparameters(self) -> None:
        try:
            given = METHODS[self.method].hyperparameters.model_validate(self.hyperparameters)
        except ValidationError as error:
            reason = f"For method '{self.method}', {invalid_request(error)}"
            raise refusal("hyperparameters", reason) from None
        self.hyperparameters = given.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def _check_roles(self) -> None:
        roles = self.roles()
        outcomes = [each.column for each in self.outcome_specs()]
        for name, count in Counter(outcomes).most_common(1):
            if count > 1:
                raise refusal("outcomes", f"{quoted(name)} is named {count} times")
        reserved = dict.fromkeys(outcomes, "outcome" if self.outcome else "outcomes") | {self.treatment: "treatment"}
        for field, names in roles.items():
            for name in (name for name in names if reserved.get(name, field) != field):
                role = {"outcomes": "an outcome"}.get(reserved[name], f"the {reserved[name]}")
                raise refusal(field, f"{quoted(name)} is {role}, so it cannot also be in {field}")
            if len(set(names)) < len(names):
                setattr(self, field, list(dict.fromkeys(names)))
        if self.id_column in self.covariates:
            raise refusal("covariates", f"{quoted(self.id_column)} is the id, so it cannot also be in covariates")
        covariates = set(self.covariates)
        for name in (name for term in self.terms for name in term if name not in covariates):
            raise refusal("terms", f"{quoted(name)} must also be among the covariates")
        grouping = covariates.union(roles["outcome_covariates"], self.exact, self.subgroups)
        for name in (name for name in self.categorical if name not in grouping):
            raise refusal("categorical", f"{quoted(name)} is not among the covariates")

    def _check_combinations(self) -> None:
        no_outcome = not self.outcome_specs()
        rules = [
            ("score_column", METHODS[self.method].reads_scores and not self.score_column, "Name the column of scores"),
            (
                "tuning",
                self.tuning != "none" and self.method not in TUNABLE,
                f"Method '{self.method}' has nothing to tune",
            ),
            (
                "estimand",
                self.estimand not in ADJUSTMENTS[self.adjustment].estimands,
                f"Estimand '{self.estimand}' needs {_adjustments_with('estimands', self.estimand)}",
            ),
            (
                "estimand",
                self.estimand == "ate" and self.replace is False,
                "Matching without replacement cannot find a match for everyone: "
                "ask for 'att' or 'atc', or set replace to true",
            ),
            (
                "bootstrap",
                self.bootstrap and self.replace,
                "The bootstrap is not valid for matching with replacement (Abadie and Imbens 2008): "
                "leave it out, or set replace to false",
            ),
            (
                "bootstrap",
                self.bootstrap and self.missing == "impute",
                "Multiple imputation takes its standard error from Rubin's rules: leave out the bootstrap, "
                "or set missing to 'auto'",
            ),
            (
                "cluster",
                self.cluster and self.replace,
                "The standard error of matching with replacement assumes independent rows: "
                "use full_matching, or set replace to false",
            ),
            (
                "trim",
                isinstance(self.trim, tuple) and self.trim[0] >= self.trim[1],
                "The lower bound must be below the upper",
            ),
            ("outcome_model", no_outcome and self.outcome_model != "none", "This option needs an outcome"),
            ("outcomes", self.outcome and self.outcomes, "Give `outcome` or `outcomes`, not both"),
            (
                "outcome_value",
                not self.outcome and self.outcome_value is not None,
                "This option needs `outcome`. In `outcomes`, give an outcome's `value`",
            ),
            ("missing_outcome", no_outcome and self.missing_outcome, "This option needs an outcome"),
            ("imputations", no_outcome and self.imputations, "This option needs an outcome"),
            ("bootstrap", no_outcome and self.bootstrap, "This option needs an outcome"),
            (
                "outcome_covariates",
                self.outcome_covariates and self.outcome_model == "none",
                "This option needs outcome_model 'linear' or 'auto'",
            ),
        ]
        for field, broken, reason in rules:
            if broken:
                raise refusal(field, reason)
