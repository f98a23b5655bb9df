"""Finding a machine file, following `extends`, applying overrides and checking the outcome."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from smsim.errors import InputError, located, suggest
from smsim.files import bundled, read_text
from smsim.foreign import refuse_foreign_text
from smsim.machine.changes import Change, Table, changes_between, leaves
from smsim.machine.schema import FORMAT_VERSION, Machine

DEFAULT_GPU = "h100"
MAX_EXTENDS = 16

Gpu = str | os.PathLike[str] | Machine


@cache
def preset_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in bundled("configs").glob("*.toml")))


def is_machine_key(key: str) -> bool:
    """Any other key names a parameter of a trace."""
    return "." in key or key.lower() in Machine.model_fields


def load_machine(gpu: Gpu = DEFAULT_GPU, overrides: Mapping[str, object] | None = None) -> Machine:
    """A preset by name, or a TOML file, with `overrides` such as `{"pipes.fp64.lanes": 8}`.

    An override given as text is read as a TOML value. `false` removes an entry from a table.
    """
    if isinstance(gpu, str) and not overrides and gpu in preset_names():
        return _preset(gpu)
    if isinstance(gpu, Machine):
        if not overrides:
            return _qualified(gpu)
        table, where = gpu.model_dump(), gpu.name
    else:
        table, where = _read(_locate(os.fspath(gpu), Path()), depth=0), os.fspath(gpu)
    for key, value in (overrides or {}).items():
        table = _merge(table, _nest(key, value))
    try:
        return _qualified(Machine.model_validate(table))
    except ValidationError as error:
        raise InputError(f"{where}: {_explain(error, table)}") from None


def changes_of(machine: Machine) -> list[Change]:
    """From its preset. A machine that was written from nothing has none."""
    origin = machine.origin_preset
    return changes_between(_preset(origin), machine) if origin in preset_names() else []


def settings_of(machine: Machine) -> Table:
    """The overrides that make it from its preset."""
    return {key: value for each in changes_of(machine) for key, value in each.settings.items()}


def _qualified(machine: Machine) -> Machine:
    """What a preset says of its own accuracy does not hold once it is changed."""
    if not changes_of(machine) or machine.rests_on != _preset(machine.origin_preset).rests_on:
        return machine
    return machine.model_copy(update=_unchecked(str(machine.origin_preset)))


def _unchecked(name: str) -> Table:
    return {"basis": "estimated", "rests_on": f"Your changes to {name}, which no card has checked."}


def _origin(path: Path, table: Table) -> Table:
    """A copy of a preset is known by what it still says of itself."""
    if path.parent == bundled("configs"):
        return {"origin_preset": path.stem}

    def likeness(name: str) -> list[bool]:
        keys = ("title", "name", "rests_on", "target")
        return [table.get(key) == getattr(_preset(name), key) for key in keys]

    if table.keys().isdisjoint(("title", "name", "rests_on")):
        return {}
    nearest = max(preset_names(), key=likeness)
    return {"origin_preset": nearest} if any(likeness(nearest)[:3]) else {}


@cache
def _preset(name: str) -> Machine:
    return Machine.model_validate(_read(_locate(name, Path()), depth=0))


def _locate(name: str, folder: Path) -> Path:
    if name.lower() in preset_names():
        return bundled("configs") / f"{name.lower()}.toml"
    if name.lower().endswith(".toml") or os.path.isfile(folder / name):  # noqa: PTH113
        return folder / name
    presets = preset_names()
    hint = suggest(name, presets) or f"; the presets are {', '.join(presets)}"
    raise InputError(f"there is no GPU preset or machine file '{name}'{hint}")


def _read(path: Path, depth: int) -> Table:
    text = read_text(path)
    with located(path):
        refuse_foreign_text(text)
    try:
        table = _lower_keys(_parse(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    version = table.setdefault("format", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: format {version!r} is not one that this smsim reads")
    table = {"name": path.stem} | _origin(path, table) | table
    parent = table.pop("extends", None)
    if parent is None:
        if "chip" not in table:
            raise InputError(f'{path}: not a whole machine; start it with extends = "h100"')
        return table
    if not isinstance(parent, str) or depth == MAX_EXTENDS:
        raise InputError(f"{path}: 'extends' must name a preset or a file, and not go in a circle")
    base = _read(_locate(parent, path.parent), depth + 1)
    own = {"title": f"{table['name']}, from {base.get('title')}"} | _unchecked(base["name"])
    return _merge(base | own, table)


@lru_cache(maxsize=32)
def _parse(text: str) -> Table:
    """First drop `//` comments and trailing semicolons, outside strings and `#` comments."""
    kept = r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*)"""
    habits = r"|//.*|;(?=[ \t]*(?:$|#|//))"
    return tomllib.loads(re.sub(kept + habits, r"\1", text, flags=re.MULTILINE))


def _lower_keys(table: Table) -> Table:
    """Keys are lower case, apart from opcodes, which are upper case and may hold dots."""
    lowered: Table = {}
    for key, value in table.items():
        if isinstance(value, dict) and key.lower() == "opcodes":
            value = {name.upper(): timing_class for name, timing_class in leaves(value)}
        elif isinstance(value, dict):
            value = _lower_keys(value)
        lowered[key.lower()] = value
    return lowered


def _nest(key: str, value: Any) -> Table:
    if isinstance(value, str):
        try:
            value = tomllib.loads(f"value = {value}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            value = {"True": True, "False": False}.get(value, value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return _lower_keys(value)


def _merge(base: Table, changes: Table, path: tuple[str, ...] = ()) -> Table:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge(base[key], value, (*path, key))
        elif value is False and key in base and not isinstance(base[key], bool) and path:
            del merged[key]
        else:
            merged[key] = value
    return merged


def _explain(error: ValidationError, table: Table) -> str:
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        key = next(leaves({key: problem["input"]}), (key,))[0]
        return f"unknown key '{key}'{suggest(key, set(_keys(Machine, table)))}"
    if problem["type"] == "value_error":
        return str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "missing":
        return f"'{key}' is missing{_misspelt_entry(problem['loc'], table)}"
    return f"{key} = {problem['input']!r:.60}: {problem['msg'][0].lower()}{problem['msg'][1:]}"


def _misspelt_entry(location: tuple[int | str, ...], table: Table) -> str:
    """A new pipe or class that lacks a key is most often an old one misspelt."""
    if len(location) != 3:
        return ""
    section, name = str(location[0]), str(location[1])
    return suggest(name, set(table[section]) - {name})


def _keys(model: type[BaseModel], table: Table, prefix: str = "") -> Iterator[str]:
    """Every key that `model` takes, for the entries that `table` has."""
    for name, field in model.model_fields.items():
        kind, inner = field.annotation, table.get(name)
        inner = inner if isinstance(inner, dict) else {}
        entry = (get_args(kind) or (None,))[-1]
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from _keys(kind, inner, f"{prefix}{name}.")
        elif isinstance(entry, type) and issubclass(entry, BaseModel):
            for key in inner:
                yield from _keys(entry, {}, f"{prefix}{name}.{key}.")
        else:
            yield prefix + name
