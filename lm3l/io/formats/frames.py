"""Reading tables whose columns are already typed: DataFrames, Parquet, Stata and SPSS."""

import io
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_CELLS, MAX_ROWS, check_size, check_unpacked_bytes
from lm3l.io.grid import Grid, cell_text, name_by_position
from lm3l.io.scales import known_order
from lm3l.io.table import Declared, ReadOptions, folded, is_no_answer

# Before Stata 13, a file starts with its version, its byte order and a 1.
STATA_SIGNATURES = (
    b"<stata_dta>",
    *(bytes([version, order, 1]) for version in range(104, 116) for order in (1, 2)),
)
SPSS_SIGNATURES = (b"$FL2", b"$FL3")
_IDLE_SECONDS = 10


def read_parquet(data: bytes, options: ReadOptions) -> Grid:
    try:
        table = load_parquet(data)
        index = (table.schema.pandas_metadata or {}).get("index_columns", ())
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, AttributeError) as error:
        raise InputError("The Parquet file is damaged; save the table again.") from error
    grid = _grid_of(table, options)
    row_names = tuple(
        shown or name_by_position(place)
        for place, (name, shown) in enumerate(
            zip(table.column_names, grid.names or (), strict=True)
        )
        if name in index
    )
    declared = Declared(row_names=row_names) if row_names else None
    return replace(grid, reading=replace(grid.reading, declared=declared))


def frame_grid(frame: pd.DataFrame, options: ReadOptions) -> Grid:
    """Read a DataFrame as its Parquet file would be read. Its index is not a column."""
    check_size(*frame.shape)
    if frame.empty:
        raise InputError("The DataFrame is empty; it needs columns and rows of data.")
    columns = [
        pa.array(column.astype("str") if column.dtype == object else column, from_pandas=True)
        for _, column in frame.items()
    ]
    return _grid_of(pa.table(columns, [str(name) for name in frame.columns]), options)


def _grid_of(table: pa.Table, options: ReadOptions) -> Grid:
    lines = pd.RangeIndex(1, table.num_rows + 1)
    columns = dict(enumerate(table.columns))
    return Grid(
        pd.DataFrame({place: _text(column).array for place, column in columns.items()}, lines),
        ReadOptions(decimal=options.decimal, day_first=options.day_first),
        names=tuple("" if n.startswith("__index_level_") else n for n in table.column_names),
        stored_numbers=pd.DataFrame(
            {place: _is_numeric(column.type) for place, column in columns.items()}, lines
        ),
        declared_levels={
            place: tuple(_text(column.combine_chunks().dictionary))
            for place, column in columns.items()
            if pa.types.is_dictionary(column.type) and column.type.ordered
        },
    )


def load_parquet(data: bytes, columns_per_cell: int = 1) -> pa.Table:
    """Unpack a Parquet file, or refuse it if it would be past a limit."""
    metadata = pq.read_metadata(pa.BufferReader(data))
    check_size(metadata.num_rows, metadata.num_columns // columns_per_cell)
    groups = (metadata.row_group(group) for group in range(metadata.num_row_groups))
    check_unpacked_bytes(sum(group.total_byte_size for group in groups) // columns_per_cell)
    # One long text that every row repeats is tiny on disk, so measure before spelling it out.
    schema = metadata.schema.to_arrow_schema()
    texts = [field.name for field in schema if _is_text(field.type)]
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read()
    table.validate(full=True)  # Reading does not check that text is UTF-8.
    check_unpacked_bytes(
        sum(
            pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
            for column in table.columns
            for chunk in column.chunks
            if pa.types.is_dictionary(chunk.type) and _is_text(chunk.type.value_type)
        )
        // columns_per_cell
    )
    return table


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _text(column: pa.ChunkedArray) -> pd.Series:
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException:  # Lists, records and raw bytes.
        text = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    return pd.Series(text.to_pandas(), dtype="str").fillna("").str.strip()


def read_labelled(data: bytes, options: ReadOptions) -> Grid:
    about = _load(data, metadataonly=True, encoding=options.encoding)[1]
    rows = about.number_rows or 0  # An SPSS file need not say.
    check_size(rows, about.number_columns)
    check_unpacked_bytes(rows * sum(about.variable_storage_width.values()))
    most = min(MAX_ROWS, MAX_CELLS // max(1, about.number_columns))
    frame, about = _load(data, row_limit=most + 1, encoding=options.encoding)
    if frame.empty:
        raise InputError("The table has no rows; add the cases to it.")
    orders = {}
    for place, name in enumerate(frame):
        if labels := about.variable_value_labels.get(name):
            frame[name], levels = _with_labels(frame[name], labels)
            if _is_an_order(levels, about.variable_measure.get(name)):
                orders[place] = levels
    return replace(frame_grid(frame, options), declared_levels=orders)


def _load(data: bytes, **arguments: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    read = pyreadstat.read_sav if data.startswith(SPSS_SIGNATURES) else pyreadstat.read_dta
    try:
        frame, about = _other_process().submit(read, io.BytesIO(data), **arguments).result()
    except Exception as error:  # The library raises most kinds, for one damage or another.
        if isinstance(error, BrokenExecutor):
            _other_process.cache_clear()
        raise InputError(
            "The Stata or SPSS file is damaged, or its text is in another encoding; save the "
            "table again, or give the encoding.",
            "encoding",
        ) from error
    return frame, about


@cache
def _other_process() -> Any:
    """Start a process for the library, as a damaged file can crash it and the server with it."""
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env={"PYTHONFAULTHANDLER": ""})


def _with_labels(codes: pd.Series, labels: dict[Any, str]) -> tuple[pd.Series, tuple[str, ...]]:
    """Replace codes by their labels, and list those in order, unless only some codes have one."""
    used = sorted(codes.dropna().unique())
    labels = {code: label.strip() for code, label in labels.items() if label.strip()}
    if all(code in labels for code in used):
        levels = tuple(dict.fromkeys(labels[code] for code in used))
        return codes.map(labels), levels if pd.api.types.is_numeric_dtype(codes) else ()
    unanswered = {code: label for code, label in labels.items() if is_no_answer(label)}
    if unanswered.keys().isdisjoint(used):
        return codes, ()
    return codes.map({code: unanswered.get(code, cell_text(code)) for code in used}), ()


def _is_an_order(levels: tuple[str, ...], measure: str | None) -> bool:
    """Tell whether the codes' order of the labels means anything.

    Codes that follow the alphabet were given by a program, and a known scale has its own order.
    """
    answers = [level for level in levels if not is_no_answer(level)]
    if measure == "nominal" or len(answers) < 2 or known_order(answers):
        return False
    return measure == "ordinal" or answers not in (sorted(answers), sorted(answers, key=folded))
