"""Dates and durations as people write them."""

import polars as pl

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_LIKE = (
    r"(?i)^(?<day>\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d\d)"
    rf"|\d{{1,2}}[-. ]*{_MONTH}[-., ]*(?:\d{{4}}|\d\d)|{_MONTH}\.? \d{{1,2}},? \d{{4}})(?:[T ,:]+(?<time>.*))?$"
)
# 3 days 04:00:00, 1:30:00 and P3DT4H.
DURATION_LIKE = r"^-?(\d+ days?(,? \+?\d+:\d\d:[\d.]+)?|\d+:\d\d:\d\d(\.\d+)?|P(\d+D|T|\d+DT)([\d.]+[HMS])*)$"

_YEARS = ("%y", "%Y")
_UNAMBIGUOUS = ["%Y-%m-%d", "%B-%d-%Y", *(f"%d{dash}%B{dash}{year}" for dash in ("-", "") for year in _YEARS)]
_TIME = r"(?i)^(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>[\d.]+))?\s?(?<half>[ap]m)?\s?(?:Z|UTC|(?<zone>[-+]\d\d):?(?<part>\d\d)?)?$"  # noqa: E501
# Two-digit years run from 1969 to 2068, so a wider span shows that some are in the wrong century.
_TWO_DIGIT_SPAN_DAYS = 70 * 365


def dates_in_days(text: pl.Series) -> list[pl.Series]:
    """Days since 1970 in UTC, if the day comes first and if the month does. A cell that is no date is null."""
    parts = text.str.extract_groups(DATE_LIKE).struct.unnest()
    day = parts["day"].str.replace_all("[-/., ]+", "-").str.replace("(?i)sept-", "Sep-")
    short_year = day.str.contains(r"^\d\d?\D.*\D\d\d$")
    readings = []
    for order in ("%d-%m", "%m-%d"):
        formats = [*(f"{order}-{year}" for year in _YEARS), *_UNAMBIGUOUS]
        dates = (day.str.to_date(each, strict=False) for each in formats)
        days = pl.select(pl.coalesce(pl.when(date.dt.year() > 999).then(date) for date in dates)).to_series().cast(int)
        if short_year.any() and pl.select(pl.lit(days).max() - pl.lit(days).min() > _TWO_DIGIT_SPAN_DAYS).item():
            days = days.set(short_year.fill_null(False), None)
        readings.append(days + _share_of_day(parts["time"].fill_null("0:00")))
    return readings


def _share_of_day(time: pl.Series) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False)

    afternoon = pl.col("half").str.to_lowercase() == "pm"
    hour = pl.coalesce(number("hour") % 12 + 12 * afternoon, number("hour"))
    offset = number("zone") + pl.when(pl.col("zone").str.starts_with("-")).then(-1).otherwise(1) * (
        number("part").fill_null(0) / 60
    )
    hours = hour + number("minute") / 60 + number("second").fill_null(0) / 3600 - offset.fill_null(0)
    return time.str.extract_groups(_TIME).struct.unnest().select(hours / 24).to_series()


def durations_in_days(text: pl.Series) -> pl.Series:
    """A cell that is no duration is null."""
    # Imported here, as few analyses need it and it is slow to load.
    import pandas as pd

    return pl.Series(pd.to_timedelta(text.to_list(), errors="coerce") / pd.Timedelta(days=1), nan_to_null=True)


def in_days(cells: pl.Series) -> pl.Series:
    """Of any of polars's temporal types: since 1970, since midnight, or in all."""
    if cells.dtype == pl.Date:
        return cells.to_physical()
    per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[getattr(cells.dtype, "time_unit", "ns")]
    ticks, per_day = cells.to_physical(), 86_400 * per_second
    return ticks // per_day + ticks % per_day / per_day


def beyond_calendar(cells: pl.Series) -> pl.Series:
    """Dates outside the years 1 to 9999. They are codes for a gap, and polars crashes if asked to print some."""
    return ~in_days(cells).is_between(-719_162, 2_932_897)
