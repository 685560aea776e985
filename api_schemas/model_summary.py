"""What was fitted."""

from typing import Any, Literal

from api_schemas.base import Figure, Model


class Coefficient(Model):
    term: str
    estimate: Figure
    """Per unit of the column as it was given."""
    se: Figure


class Importance(Model):
    term: str
    importance: float


class Rule(Model):
    """A leaf of a tree."""

    conditions: list[str]
    rows: int
    score: float


class Trial(Model):
    hyperparameters: dict[str, Any]
    asamd: Figure
    log_loss: Figure
    """Held out. Null when tuning for balance, which holds out no rows."""
    ess: Figure
    objective: Figure
    """What the tuner minimised: the log loss, or for balance the expected squared bias. Null if ruled out."""
    chosen: bool


class TuningTrace(Model):
    criterion: Literal["balance", "prediction"]
    rows: int
    trials: list[Trial]


class Member(Model):
    """A model in a stack."""

    name: str
    weight: float
    loss: Figure
    """Cross-validated: mean squared error under the identity link, log loss under logit, Poisson deviance under log."""


class ModelSummary(Model):
    method: str
    hyperparameters: dict[str, Any] = {}
    tuning: TuningTrace | None = None
    coefficients: list[Coefficient] = []
    importances: list[Importance] = []
    rules: list[Rule] = []
    members: list[Member] = []
    auc: Figure = None
    r_squared: Figure = None
