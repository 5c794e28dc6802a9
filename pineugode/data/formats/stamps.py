"""Times that are written as dates or as a time of day."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pineugode.data.tracks import Floats

_TIME_OF_DAY = r"[0-9]{1,6}:[0-9]{2}:[0-9]{2}(\.[0-9]*)?"
_ZONE = r":\d\d(?:\.\d*)?\s?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"


def is_stamp(cell: str) -> bool:
    return bool(re.search(r"\d:\d\d|\d[-/]\w+[-/]\d|\dT\d", cell))


def in_seconds(label: str, place: str, column: pd.Series) -> tuple[Floats, str]:
    """Unix seconds, or those since midnight; and the kind of clock."""
    # Where pandas keeps text in Arrow, that reads regular ISO dates ten times as fast.
    is_arrow = isinstance(column.dtype, pd.StringDtype) and column.dtype.storage == "pyarrow"
    if is_arrow and column.notna().all():
        import pyarrow as pa

        for kind, zone in (("date", None), ("zoned date", "UTC")):
            with suppress(pa.ArrowInvalid):
                nanoseconds = pa.array(column).cast(pa.timestamp("ns", zone)).cast(pa.int64())
                return np.asarray(nanoseconds) // 1000 / 1e6, kind
    codes, values = pd.factorize(column, use_na_sentinel=False)
    text = pd.Series(values.astype("string")).fillna("").str.strip()
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)

    def refuse(is_wrong: pd.Series, problem: str) -> None:
        if is_wrong.any():
            first = int(np.argmax(is_wrong))
            where = f"{label}, {place} {column.index[codes == first][0]}"
            remedy = "write times in seconds, or as 2026-03-14T09:26:53.5"
            raise ValueError(f"{where}: the time {text[first]!r} {problem}; {remedy}")

    if re.fullmatch(_TIME_OF_DAY, text[0]):
        refuse(~text.str.fullmatch(_TIME_OF_DAY), "is not a time of day")
        return np.asarray(pd.to_timedelta(text).dt.total_seconds(), np.float64)[codes], "number"
    has_zone = text.str.contains(_ZONE)
    refuse((has_zone != has_zone[0]) & (text != ""), "differs from the first in having a zone")
    readings = [pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")]
    if pd.isna(readings[0][0]):
        readings += _other_spellings(text)
    whole = [dates for dates in readings if dates.notna().all()]
    if not whole:
        refuse(max(readings, key=pd.Series.count).isna(), "is not a date with a time")
    refuse(whole[0] != whole[-1], "may have its day or its month first")
    seconds = (whole[0] - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "s")
    return np.asarray(seconds, np.float64)[codes], "zoned date" if has_zone[0] else "date"


def _other_spellings(text: pd.Series) -> list[pd.Series]:
    """With the month first, and with the day first."""
    readings = []
    for day_first in (False, True):
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            # Whole seconds may lack the fraction that the longest has.
            example = max(text, key=len)
            if form := guess_datetime_format(example, dayfirst=day_first):
                exact, short = (
                    pd.to_datetime(text, format=own, utc=True, errors="coerce")
                    for own in (form, form.replace(".%f", ""))
                )
                readings.append(exact.fillna(short))
    return readings
