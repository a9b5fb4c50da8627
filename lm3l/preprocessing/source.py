"""A file as the user gave it."""

from dataclasses import dataclass, field

from lm3l.io.reading import GUESS, read_table
from lm3l.io.table import ReadOptions, Table
from lm3l.preprocessing.samples import samples


@dataclass(frozen=True)
class Source:
    name: str
    data: bytes = field(repr=False)
    options: ReadOptions = GUESS

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv" if self.name in samples() else self.name

    def read(self) -> Table:
        return read_table(self.data, self.name, self.options)
