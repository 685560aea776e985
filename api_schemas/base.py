"""What all wire models share."""

import math
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class RequestModel(Model):
    model_config = ConfigDict(allow_inf_nan=False)


def _finite_or_none(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


# A number that may be undefined. Strict JSON has no NaN or infinity, so they become null.
Figure = Annotated[float | None, AfterValidator(_finite_or_none)]
