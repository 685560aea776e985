"""What a caller allows an analysis."""

from dataclasses import dataclass, field

from loky import cpu_count

from api_schemas.limits import Limits
from equipoise.runtime.stages import OnProgress, ignore_progress


@dataclass(frozen=True)
class Allowance:
    limits: Limits = field(default_factory=Limits)
    threads: int = cpu_count()
    on_progress: OnProgress = ignore_progress


SERIAL = Allowance(threads=1)
