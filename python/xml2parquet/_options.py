"""The keywords that every function takes."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

from . import _native
from .errors import UsageError

Path: TypeAlias = str | os.PathLike[str]
Size: TypeAlias = int | str
Words: TypeAlias = str | Sequence[str]
Pairs: TypeAlias = Words | Mapping[str, str | float]
Provenance: TypeAlias = Literal[
    "file",
    "row",
    "line",
    "offset",
    "xpath",
    "file_name",
    "file_extension",
    "file_size",
    "file_modified",
    "file_hidden",
    "file_uri",
    "root_uri",
]


class Options(TypedDict, total=False):
    """The options of `xml2parquet convert --help`, with `_` for `-`, and `with_` for `--with`.

    An option that repeats takes a string or a list, and one of the form `NAME=VALUE` also a dict.
    A size is a number of bytes or a string such as `"500MB"`. `None` stands for the default.
    `job` is a job file's path or text, and `field` and `schema` are those sections of a job.
    """

    job: Path | None
    field: Mapping[str, Mapping[str, object]]
    schema: Mapping[str, object] | None

    record: str | None
    column: Pairs
    add: Pairs
    namespace: Pairs
    var: Pairs
    limit: int | None
    table: Pairs
    with_: str | Sequence[Provenance]

    flatten: bool
    flatten_lists: bool
    raw: Words
    first: Words
    last: Words
    list: Words
    explode: Words
    map: Pairs
    pivot: Pairs
    normalize: bool
    mixed: Literal["both", "text", "xml"] | None
    attributes: Literal["columns", "map", "none"] | None
    keep_xmlns: bool

    snake_case: bool
    rename: Pairs
    prefix: str | None
    keep: Words
    drop: Words

    all_text: bool
    fractions: Literal["auto", "double", "decimal"] | None
    type: Pairs
    timezone: str | None
    decimal_mark: str | None
    group_mark: str | None
    currency: str | None
    null: Words
    trim: Literal["left", "right", "both"] | None
    max_length: Pairs
    fill_down: Words
    xsd: Path | None
    validate: bool

    include: Words
    match: Words
    allow_empty: bool | str | Sequence[Literal["inputs", "files", "matches"]]
    encoding: str | None
    default_encoding: str | None
    dtd: Path | None
    strict: bool
    on_error: Literal["fail", "skip"] | None
    rejects: Path | None
    max_errors: int | None
    from_column: str | None
    column_holds: Literal["xml", "path", "url"] | None

    compression: str | None
    plain_encodings: bool
    row_group_size: Size | None
    max_file_size: Size | None
    roll_every: float | str | None
    partition_by: Words
    overwrite: bool
    append: bool
    evolve: bool
    report: Path | None

    threads: int | None
    memory: Size | None
    temp_dir: Path | None
    chunk_size: Size | None

    max_depth: int | None
    max_columns: int | None
    max_partitions: int | None
    max_record_size: Size | None
    max_expansion: int | None


# Arguments stand for `input` and `output`, `documents` for `dry-run`, and `job` for the others.
KEYS = {
    "with_" if key == "with" else key.replace("-", "_"): key
    for key in _native.option_names()
    if key not in ("input", "output", "dry-run", "job-text", "tables")
}


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise UsageError(f"no option takes a {type(value).__name__}")


def key_of(keyword: str) -> str:
    if keyword in KEYS:
        return KEYS[keyword]
    from difflib import get_close_matches

    meant = get_close_matches(keyword, KEYS, n=1)
    advice = f"did you mean {meant[0]!r}?" if meant else "xml2parquet.Options lists them"
    raise TypeError(f"there is no option {keyword!r}; {advice}")


def encode_options(options: Mapping[str, object]) -> str:
    keyed = {key_of(keyword): value for keyword, value in options.items()}
    if isinstance(job := keyed.get("job"), str) and "\n" in job:
        keyed["job-text"] = keyed.pop("job")
    return json.dumps({key: value for key, value in keyed.items() if value is not None}, default=_plain)
