"""The propensity methods and their hyperparameters."""

from typing import Literal

from api_schemas.base import RequestModel

Method = Literal[
    "auto",
    "logistic",
    "probit",
    "cart",
    "bagged_cart",
    "random_forest",
    "gbm",
    "neural_net",
    "svm",
    "provided",
]


class Hyperparameters(RequestModel):
    """The base of each method's hyperparameters, and the model of a method that has none."""


HYPERPARAMETERS: dict[Method, type[Hyperparameters]] = {
    "auto": Hyperparameters,
    "logistic": Hyperparameters,
    "probit": Hyperparameters,
    "provided": Hyperparameters,
}

TUNABLE: frozenset[Method] = frozenset({"cart", "bagged_cart", "random_forest", "gbm", "neural_net", "svm"})
