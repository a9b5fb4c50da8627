"""A schema as a small file, to apply to another edition of the table.

It holds the arguments of `load_table` as JSON, so a program can use it too.
"""

import json
from typing import Any

from lm3l.core.errors import InputError
from lm3l.core.text import listed, quoted
from lm3l.io.table import Table
from lm3l.preprocessing.building import outline_schema, stated_arguments
from lm3l.preprocessing.schema import OPTIONS, Role, Schema

_NAME_LISTS = (*(role.flag for role in Role), "criteria")
_WORDS_BY_COLUMN = ("levels", "missing")


def roles_bytes(table: Table, schema: Schema) -> bytes:
    arguments = stated_arguments(table, schema) | {"criteria": schema.criteria_in_use}
    return json.dumps(arguments, indent=1, ensure_ascii=False).encode()


def apply_roles(table: Table, content: bytes) -> tuple[Schema, list[str]]:
    """Columns that have gone are passed over, and new ones are left to proposals."""
    saved = _parsed(content)
    if saved["target"] not in table:
        raise InputError(
            f"These roles are for a table with the target {quoted(saved['target'])}, which this "
            "one lacks; choose another file of roles."
        )
    lists = {key: saved.get(key, []) for key in _NAME_LISTS}
    gone = list(
        dict.fromkeys(name for names in lists.values() for name in names if name not in table)
    )
    levels, missing = (
        [(name, words) for name, words in saved.get(key, {}).items() if name in table]
        for key in _WORDS_BY_COLUMN
    )
    options: dict[str, Any] = {"scaling": "range"} | {
        key: saved[key] for key in OPTIONS if key in saved
    }
    schema = outline_schema(
        table,
        saved["target"],
        [(name, role) for role in Role for name in lists[role.flag] if name in table],
        levels,
        criteria=[name for name in lists["criteria"] if name in table],
        missing=missing,
        **options,
    )[0]
    stated = {table[name].name for names in lists.values() for name in names if name in table}
    new = [name for name in schema.feature_roles if name not in stated]
    facts = {"This table lacks": gone, "Roles are proposed for the new columns": new}
    notices = [f"{fact} {listed(names, 12)}." for fact, names in facts.items() if names]
    return schema.proposing(roles=tuple(new), criteria=not schema.criteria), notices


def _parsed(content: bytes) -> dict[str, Any]:
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError):
        saved = None
    if not (isinstance(saved, dict) and "target" in saved and all(map(_is_valid, saved.items()))):
        raise InputError("The file is not one of saved roles; choose one that Save the roles made.")
    return saved


def _is_valid(entry: tuple[str, Any]) -> bool:
    key, value = entry
    if key in _WORDS_BY_COLUMN:
        return isinstance(value, dict) and all(map(_is_words, value.values()))
    if key in _NAME_LISTS:
        return _is_words(value)
    if key in OPTIONS:
        return value in OPTIONS[key].allowed
    return key == "target" and isinstance(value, str)


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)
