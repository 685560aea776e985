"""The ACIC contests of 2016 (Dorie and others 2019) and 2017 (Hahn, Dorie and Murray 2019).

Their data are GPL, from github.com/vdorie/aciccomp, so they are read from a folder that has, as Parquet:

    acicYEAR_covariates   a row for each unit
    acicYEAR              `set`, `z`, `y` and each unit's `effect`; each set has the covariates' rows, in their order
    acic2016_entries      `set`, `method`, `estimate`, `low` and `high`, as the contest's entrants sent them
"""

from pathlib import Path

import polars as pl

# 2016 asked for the effect on the treated.
ESTIMANDS = {2016: "att", 2017: "ate"}


def contest_sets(folder: Path, year: int) -> dict[str, tuple[pl.DataFrame, float]]:
    """Each set's data and true effect, by its name."""
    covariates, sets = pl.read_parquet(folder / f"acic{year}_covariates.parquet"), {}
    for (name,), rows in pl.read_parquet(folder / f"acic{year}.parquet").group_by("set", maintain_order=True):
        target = rows.filter(z=1) if ESTIMANDS[year] == "att" else rows
        sets[name] = covariates.with_columns(rows["z"], rows["y"]), float(target["effect"].to_numpy().mean())
    return sets
