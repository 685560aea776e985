"""Limits on the size of the work. A service reads each from EQUIPOISE_<NAME>."""

from pydantic import BaseModel, PositiveInt


class Limits(BaseModel):
    max_upload_bytes: PositiveInt = 4 * 2**30
    max_decompressed_bytes: PositiveInt = 4 * 2**30
    max_rows: PositiveInt = 50_000_000
    max_columns: PositiveInt = 5_000
    # Characters in a column's name.
    max_name_length: PositiveInt = 1_000
    max_json_depth: PositiveInt = 16
    # As JSON, without records.
    max_spec_bytes: PositiveInt = 2**21
    # Levels of one categorical covariate.
    max_levels: PositiveInt = 500
    # Model columns, once categories and `terms` are expanded.
    max_terms: PositiveInt = 2_500
    # Rows times columns, of a file and of the expanded model.
    max_cells: PositiveInt = 600_000_000
    # Fits in one analysis or comparison: (1 + bootstrap draws) x (1 + subgroups' levels), over all members.
    max_analysis_fits: PositiveInt = 100_000
    # Analyses in one simulation: replications x varied values x analyses.
    max_simulation_fits: PositiveInt = 200_000
    # Rows analysed in one simulation, over all its fits.
    max_simulation_rows: PositiveInt = 2_000_000_000
