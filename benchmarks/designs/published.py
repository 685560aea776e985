"""Designs from the literature. `auto` was developed with them in view."""

from api_schemas.simulation import Godfrey1, Godfrey3a, KangSchafer, Keller
from benchmarks.designs.case import built_in

PUBLISHED = {
    **{f"Keller {name}": built_in(Keller(name="keller", scenario=name), 2000) for name in ("AA", "AB", "BA", "BB")},
    "Godfrey 1, n = 100": built_in(Godfrey1(name="godfrey_1"), 100),
    "Godfrey 3a": built_in(Godfrey3a(name="godfrey_3a"), 2000),
    "Kang and Schafer": built_in(KangSchafer(name="kang_schafer"), 1000),
}
