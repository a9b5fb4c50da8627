"""A table with one of each kind of feature that is hard to draw."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lm3l.preprocessing.building import outline_schema
from lm3l.preprocessing.dataset import prepare
from lm3l.preprocessing.schema import Role
from lm3l.preprocessing.sources import Source

MARKUP = "<a href=x>**pay**</a>"
ROLES = {
    MARKUP: Role.DIRECT,
    "debt": Role.INVERSE,
    "flat": Role.DIRECT,
    "age": Role.FREE,
    "town": Role.FREE,
}


def awkward_csv(n_rows):
    random, rows = np.random.default_rng(0), np.arange(n_rows)
    columns = {
        MARKUP: rows % 3 + random.integers(0, 3, n_rows),
        "debt": random.integers(10, 20, n_rows) - 2 * (rows % 3),
        "flat": 5,
        "age": random.integers(20, 70, n_rows),
        "town": np.where(rows % 2, "north", "south"),
        "grade": rows % 3,
    }
    return pd.DataFrame(columns).to_csv(index=False).encode()


def awkward_dataset(n_rows, only=None):
    table = Source("awkward.csv", awkward_csv(n_rows)).read()
    schema = outline_schema(table, table.names[-1], auto=False, drop_gaps=True)[0]
    roles = {name: role if only in (None, name) else Role.IGNORE for name, role in ROLES.items()}
    return prepare(table, replace(schema, target="grade", roles=dict(schema.roles) | roles))
