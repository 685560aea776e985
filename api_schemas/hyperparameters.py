"""The propensity methods' hyperparameters."""

from typing import Annotated, Self

from pydantic import Field, StrictInt, model_validator

from api_schemas.base import RequestModel


class Hyperparameters(RequestModel):
    """The base of each method's hyperparameters, and the model of a method that has none."""


Rows = Annotated[StrictInt, Field(ge=1, le=10_000_000)]


class Tree(Hyperparameters):
    min_split: Annotated[StrictInt, Field(ge=2, le=10_000_000)] | None = None
    """A node with fewer rows is not split. Tuned; otherwise it grows with the sample."""
    min_leaf: Rows | None = None
    """The fewest rows in a leaf. By default it grows with the sample."""
    max_depth: Annotated[StrictInt, Field(ge=1, le=40)] = 30


class BaggedTrees(Tree):
    trees: Annotated[StrictInt, Field(ge=20, le=5_000)] = 200


class RandomForest(BaggedTrees):
    columns_per_split: Annotated[StrictInt, Field(ge=1, le=10_000)] | None = None
    """Default: the square root of the number of columns."""


class Boosting(Hyperparameters):
    trees: Annotated[StrictInt, Field(ge=1, le=50_000)] | None = None
    """Tuned, up to `max_trees`; otherwise it grows with the sample."""
    max_trees: Annotated[StrictInt, Field(ge=1, le=50_000)] | None = None
    """The most trees that tuning tries. Default: 25 / learning_rate."""
    learning_rate: Annotated[float, Field(ge=1e-4, le=1)] = 0.05
    splits: Annotated[StrictInt, Field(ge=1, le=63)] = 4
    """In each tree."""
    subsample: Annotated[float, Field(ge=0.1, le=1)] = 0.5
    """The share of rows that each tree sees."""
    l2: Annotated[float, Field(ge=0, le=1e6)] = 5
    """The ridge penalty on leaf values."""

    @model_validator(mode="after")
    def _fixed_or_tuned(self) -> Self:
        if self.trees and self.max_trees:
            raise ValueError("give trees or max_trees, not both")
        return self


class Network(Hyperparameters):
    hidden_layers: Annotated[list[Annotated[StrictInt, Field(ge=1, le=256)]], Field(min_length=1, max_length=4)] = [24]
    """Sigmoid units in each layer."""
    decay: Annotated[float, Field(ge=0, le=1e4)] = 0.4
    """The penalty on the sum of squared weights, beside the summed log loss. Tuned."""
    max_iterations: Annotated[StrictInt, Field(ge=1, le=5_000)] = 200


class Svm(Hyperparameters):
    cost: Annotated[float, Field(ge=1e-4, le=1e5)] = 3
    """C, the price of a margin violation. Tuned."""
    gamma: Annotated[float, Field(ge=1e-6, le=100)] | None = None
    """The kernel is exp(-gamma |a - b|^2) on standardised columns. Tuned; otherwise 0.25 / columns."""
    landmarks: Annotated[StrictInt, Field(ge=10, le=2_000)] = 200
    """The rank of the kernel's Nystroem approximation, which is exact on no more rows than this."""
