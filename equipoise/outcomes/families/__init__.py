"""Kinds of outcome. A new one is a module with a `FAMILY`, and a line here."""

from importlib import import_module

from api_schemas.spec import OutcomeSpec
from equipoise.data.raw_column import RawColumn
from equipoise.outcomes.outcome import Family, Outcome

# The first that takes a column has it. The last takes any, or says why it is no outcome.
FAMILIES = [
    "continuous",
    "binary",
]


def read_outcome(raw: RawColumn, spec: OutcomeSpec) -> Outcome:
    """Raises if the column is of no family."""
    families: list[Family] = [import_module(f"{__name__}.{name}").FAMILY for name in FAMILIES]
    readings = ((family.read(raw, spec), family) for family in families)
    return next(Outcome(column, family, raw.field, spec.negative_control) for column, family in readings if column)
