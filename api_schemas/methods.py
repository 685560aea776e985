"""The propensity methods and the outcome models, each as one record."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from api_schemas.base import Model
from api_schemas.hyperparameters import BaggedTrees, Boosting, Hyperparameters, Network, RandomForest, Svm, Tree


@dataclass(frozen=True)
class MethodRecord:
    fit: str  # `module:function` in equipoise/propensity
    wording: str  # in a report, after "fitted by"
    description: str
    hyperparameters: type[Hyperparameters] = Hyperparameters
    outcome_model: Literal["none", "auto"] = "none"  # its default
    # Whether it refuses a target that lacks overlap, and caps weights where a flexible outcome model can take over.
    guards_overlap: bool = False
    reads_scores: bool = False
    # Whether it draws a rare level towards the others, so that one need not be pooled.
    shrinks_levels: bool = False
    # Whether it is a textbook's method, whose Wald figures are reported too.
    is_textbook: bool = True
    missing_outcome: Literal["weight", "drop"] = "drop"  # its default for one outcome

    @property
    def tunable(self) -> bool:
        return bool(self.hyperparameters.model_fields)


# In Python only, as nobody can send one over HTTP.
OWN_CLASSIFIER = "classifier"
METHODS = {
    "auto": MethodRecord(
        "auto:fit",
        "a cross-validated blend of ridge regressions on learnt terms",
        "A cross-validated blend of ridge regressions on learnt terms, with an outcome model of the same kind.",
        outcome_model="auto",
        guards_overlap=True,
        shrinks_levels=True,
        is_textbook=False,
        missing_outcome="weight",
    ),
    "logistic": MethodRecord(
        "glm:logistic", "logistic regression", "Logistic regression, by unpenalised maximum likelihood."
    ),
    "probit": MethodRecord("glm:probit", "probit regression", "Probit regression, by unpenalised maximum likelihood."),
    "cart": MethodRecord(
        "cart:fit",
        "a classification tree",
        "One classification tree. A row's score is the treated share of its leaf.",
        Tree,
    ),
    "bagged_cart": MethodRecord(
        "forest:fit_bagging",
        "bagged classification trees, out of bag",
        "Trees on bootstrap samples. A row is scored by the trees that did not see it.",
        BaggedTrees,
    ),
    "random_forest": MethodRecord(
        "forest:fit_random_forest",
        "a random forest, out of bag",
        "Bagged trees that choose each split among a few random columns.",
        RandomForest,
    ),
    "gbm": MethodRecord("gbm:fit", "gradient-boosted trees", "Gradient-boosted trees.", Boosting),
    "neural_net": MethodRecord("neural_net:fit", "a neural network", "A sigmoid network with weight decay.", Network),
    "svm": MethodRecord(
        "svm:fit",
        "a calibrated support vector machine",
        "A support vector machine with a radial kernel, calibrated to probabilities.",
        Svm,
    ),
    "provided": MethodRecord(
        "provided:fit", "the caller", "Scores from the column that score_column names.", reads_scores=True
    ),
    OWN_CLASSIFIER: MethodRecord("classifier:fit", "a cross-fitted scikit-learn classifier", "The caller's own."),
}
WIRE_METHODS = [name for name in METHODS if name != OWN_CLASSIFIER]
TUNABLE = frozenset(name for name, method in METHODS.items() if method.tunable)

if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[*WIRE_METHODS]


@dataclass(frozen=True)
class OutcomeModelRecord:
    module: str | None  # in equipoise/outcomes, with a `fit`
    wording: str
    # It makes up for imbalance in terms up to this degree: 1 for covariates, 2 for their squares and products.
    degree: int

    @property
    def is_flexible(self) -> bool:
        return self.degree > 1


OUTCOME_MODELS = {
    "none": OutcomeModelRecord(None, "", 0),
    "linear": OutcomeModelRecord("linear_model", "a linear regression in each arm", 1),
    "auto": OutcomeModelRecord("ensemble_model", "a cross-fitted blend of ridge regressions on learnt terms", 2),
}


class MethodInfo(Model):
    name: Method
    description: str
    tunable: bool
    hyperparameters: dict[str, Any]
    """The JSON Schema of each: its type, bounds and default."""


class Methods(Model):
    methods: list[MethodInfo]
    adjustments: list[str]
    estimands: list[str]
