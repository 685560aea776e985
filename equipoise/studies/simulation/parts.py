"""Splitting a simulation into parts that workers can take in any order."""

from dataclasses import dataclass
from math import ceil

from api_schemas.errors import EquipoiseError
from api_schemas.limits import Limits
from api_schemas.simulation import SimulationSpec
from api_schemas.spec import Spec
from equipoise.studies.workload import rough_fit_seconds

# Parts are short, so that a small job never waits long for a worker, but not so many that they clog the queue.
PART_SECONDS = 1.0
MAX_PARTS = 10_000


@dataclass(frozen=True)
class Part:
    setting: int
    analysis: int
    replications: range


def split_into_parts(spec: SimulationSpec) -> list[Part]:
    """A queued part is stored as its place in this list, so changing the split needs a migration."""
    seconds = {
        (number, index): _repeats(member) * rough_fit_seconds(setting.n, member)
        for number, setting in enumerate(spec.settings())
        for index, member in enumerate(setting.members())
    }
    least = ceil(len(seconds) * spec.replications / MAX_PARTS)
    draws = range(spec.replications)
    sizes = {cell: max(least, int(PART_SECONDS / cost)) for cell, cost in seconds.items()}
    return [Part(*cell, draws[start : start + size]) for cell, size in sizes.items() for start in draws[::size]]


def check_size(spec: SimulationSpec, limits: Limits) -> None:
    """Raises past the limits on fits and rows."""
    repeats = [(setting.n, _repeats(member)) for setting in spec.settings() for member in setting.members()]
    fits = spec.replications * sum(count for _, count in repeats)
    rows = spec.replications * sum(n * count for n, count in repeats)
    if fits > limits.max_simulation_fits or rows > limits.max_simulation_rows:
        detail = (
            f"This simulation has {fits:,} fits of {rows:,} rows in all, "
            f"and the limits are {limits.max_simulation_fits:,} "
            f"and {limits.max_simulation_rows:,}. Use fewer replications, rows, values or analyses."
        )
        raise EquipoiseError("simulation_too_large", detail, "replications")


def _repeats(member: Spec) -> int:
    return (1 + (member.bootstrap or 0)) * (1 + len(member.subgroups))
