"""A file as the user gave it."""

from dataclasses import dataclass, field

from lm3l.data.samples import samples
from lm3l.files.reading import GUESS, read_table
from lm3l.files.table import ReadOptions, Table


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
