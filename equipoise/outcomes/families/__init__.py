"""Kinds of outcome. A new one is a module with a `FAMILY`, and a line here."""

from api_schemas.spec import OutcomeSpec
from equipoise.data.raw_column import RawColumn
from equipoise.outcomes.families import binary, continuous
from equipoise.outcomes.outcome import Outcome

# The first that takes a column has it. The last takes any, or says why it is no outcome.
FAMILIES = [
    continuous.FAMILY,
    binary.FAMILY,
]


def read_outcome(raw: RawColumn, spec: OutcomeSpec) -> Outcome:
    """Raises if the column is of no family."""
    readings = ((family.read(raw, spec), family) for family in FAMILIES)
    return next(Outcome(column, family, raw.field, spec.negative_control) for column, family in readings if column)
