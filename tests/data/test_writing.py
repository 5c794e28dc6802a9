import io

import numpy as np
import pandas as pd

from pineugode.data import writing


def test_pandas_reads_back_what_was_written(monkeypatch):
    monkeypatch.setattr(writing, "_ROWS_AT_ONCE", 4)
    names = ['a,"b"', "two\r\nlines", "100%s", "Zoë", "=1+1", "\t@sum", "a-b"]
    table = pd.DataFrame(
        {
            "id": names,
            "date": pd.date_range("2026-03-29", periods=7, freq="333ms", tz="+02:00"),
            "frame": 2**60 + np.arange(7) // 2,
            "time": np.arange(7) / 30,
            "x": np.random.default_rng(0).normal(-4e6, 1, 7).round(6),
            "gap": [np.nan, -1.5, *[2.0] * 5],
        }
    )
    text = writing.as_csv(table, ("x", "gap"), 6)
    back = pd.read_csv(io.BytesIO(text), parse_dates=["date"])
    table.loc[4:5, "id"] = ["'=1+1", "'\t@sum"]
    pd.testing.assert_frame_equal(back, table, check_exact=True, check_dtype=False)
