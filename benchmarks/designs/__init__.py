"""The designs of the accuracy benchmark, by name."""

from benchmarks.designs.development import DEVELOPMENT
from benchmarks.designs.held_out import HELD_OUT
from benchmarks.designs.published import PUBLISHED

CASES = HELD_OUT | PUBLISHED | DEVELOPMENT
