"""A DataFrame behind the interface of `Table`, so that every format can read either."""

from collections.abc import Callable, Collection, Mapping, Sequence

import pandas as pd

from pineugode.data.cells import as_numbers
from pineugode.data.tables import Table, known_spellings, plain_name


class FrameTable:
    """Messages count its rows from 0, or by its index if that counts the `place`s of a file."""

    decimal = "."
    titles: Sequence[list[str]] = ()

    def __init__(
        self,
        label: str,
        frame: pd.DataFrame,
        names: Sequence[str],
        layouts: Sequence[Sequence[str]] = (),
        aliases: Mapping[str, str] | None = None,
        place: str = "row",
    ) -> None:
        if place == "row":
            levels = [name for name in frame.index.names if name and name not in frame.columns]
            frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
        self.label, self.place, self._frame = label, place, frame
        self.has_header = not pd.api.types.is_integer_dtype(self._frame.columns)
        self.header = [str(name) for name in self._frame.columns] * self.has_header
        fitting = (layout for layout in layouts if len(layout) == self._frame.shape[1])
        known, self.columns = known_spellings(names, aliases), dict[str, int]()
        for k, cell in enumerate(self.header or next(fitting, ())):
            name = known.get(plain_name(cell))
            if name and self.columns.setdefault(name, k) != k:
                raise ValueError(f"{label} has the column {name} twice")

    def _column(self, name: str) -> pd.Series:
        column = self._frame.iloc[:, self.columns[name]]
        return column.dt.total_seconds() if column.dtype.kind == "m" else column

    def first_cell(self, name: str) -> str:
        filled = self._column(name).dropna()
        return str(filled.iloc[0]) if len(filled) else ""

    def read(
        self,
        columns: Sequence[str],
        *,
        whole: Collection[str] = (),
        optional: Collection[str] = (),
        text: Collection[str] = (),
        unbounded: Collection[str] = (),
    ) -> pd.DataFrame:
        if not len(self._frame):
            raise ValueError(f"{self.label} has no rows")
        table = {name: self._column(name) for name in columns}
        for name, column in table.items():
            if name not in text:
                rules = {"whole": name in whole, "optional": name in optional}
                where = f"{self.label}, {self.place}"
                table[name] = as_numbers(
                    where, name, [column], self.decimal, **rules, bounded=name not in unbounded
                )
        return pd.DataFrame(table)


AnyTable = Table | FrameTable
# Takes the names, layouts and aliases of a format.
Opener = Callable[..., AnyTable]
