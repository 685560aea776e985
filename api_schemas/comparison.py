"""Several analyses of one data set."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator, with_config
from typing_extensions import TypedDict

from api_schemas.balance import Asamd
from api_schemas.base import Figure, Model
from api_schemas.errors import Problem, invalid_request
from api_schemas.methods import TUNABLE
from api_schemas.result import Effect, Reason, SampleSummary, Verdict
from api_schemas.spec import CONDITIONAL_OPTIONS, Name, Options, Question, Spec, refusal

if TYPE_CHECKING:
    Override = dict[str, Any]
else:
    _fields = Options.model_fields | {"covariates": Question.model_fields["covariates"]}
    _types = {name: field.rebuild_annotation() for name, field in _fields.items()} | {"label": Name}
    Override = with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(TypedDict("Override", _types, total=False))

Analyses = Annotated[list[Override], Field(min_length=1, max_length=50)]


def overridden(base: dict[str, Any], analyses: list[Override]) -> list[Spec]:
    """Each analysis as a whole spec. It inherits an option of the base only where that applies."""
    shared = {field for field in (*CONDITIONAL_OPTIONS, "tuning") if base.get(field) not in (None, [])}
    specs, unused = [], set(shared)
    for index, analysis in enumerate(analyses):
        fields = base | {field: value for field, value in analysis.items() if field != "label"}
        options = Options.model_construct(**fields)
        applying = {field for field, condition in CONDITIONAL_OPTIONS.items() if condition.applies(options)}
        if options.method in TUNABLE or base.get("tuning") == "none":
            applying.add("tuning")
        unused -= applying
        for field in shared - applying - analysis.keys():
            del fields[field]
        try:
            specs.append(Spec.model_validate(fields))
        except ValidationError as error:
            raise refusal(f"analyses.{index}", str(invalid_request(error))) from None
    if unused:
        raise refusal(min(unused), "This option applies to none of the analyses")
    return specs


def analysis_label(analysis: Override) -> str:
    """The label that an analysis was given, or else what it overrides."""
    plain = {"method", "adjustment"}
    parts = [str(value) if field in plain else f"{field}={value}" for field, value in analysis.items()]
    return str(analysis.get("label") or ", ".join(parts)[:200] or "defaults")


class ComparisonSpec(Options, Question):
    analyses: Analyses
    """Partial specs that override this one. Each may have a `label`."""

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        self.members()
        return self

    def members(self) -> list[Spec]:
        return overridden(self.model_dump(include={*Options.model_fields, *Question.model_fields}), self.analyses)

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members() for name in member.columns()))


class ComparisonMember(Model):
    analysis: int
    """Its position in `analyses`, from 0."""
    label: str
    rank: int | None = None
    """By balance, from 1. Null for a member that failed."""
    spec: Spec
    effect: Effect | None = None
    effects: list[Effect] = []
    percent_bias_reduction: Figure = None
    asamd: Asamd | None = None
    max_smd: Figure = None
    sample: SampleSummary | None = None
    verdict: Verdict | None = None
    notes: list[Reason] = []
    seconds: Figure = None
    error: Problem | None = None


class Disagreement(Model):
    lowest: float
    highest: float
    range: float
    range_in_se: Figure
    """The range over the median standard error."""
    same_sign: bool
    message: str


class ComparisonResult(Model):
    members: list[ComparisonMember]
    """Best balance first."""
    disagreement: Disagreement | None
    """On the first outcome."""
