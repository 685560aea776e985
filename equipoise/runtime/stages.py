"""Reporting progress, and timing the stages of an analysis."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

# Is told a stage's name, and the share of the work that is done.
OnProgress = Callable[[str, float], None]


def ignore_progress(stage: str, fraction: float) -> None:
    """For one of many repeats of an analysis, or where nobody watches."""


@dataclass(frozen=True)
class Stages:
    report: OnProgress = ignore_progress
    seconds: dict[str, float] = field(default_factory=dict)

    def between(self, start: float, end: float) -> "Stages":
        """For a piece of the work, whose progress from 0 to 1 covers `start` to `end` of this."""
        return Stages(lambda stage, fraction: self.report(stage, start + fraction * (end - start)), self.seconds)

    @contextmanager
    def stage(self, name: str, start: float, end: float) -> Iterator["Stages"]:
        """Time such a piece. Stages inside it are reported, but their time counts as this one's."""
        began = time.perf_counter()
        self.report(name, start)
        yield Stages(self.between(start, end).report)
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - began
