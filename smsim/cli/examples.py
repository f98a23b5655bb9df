"""`smsim examples`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from smsim.cli.options import Json
from smsim.cli.terminal import show, show_json, write
from smsim.errors import InputError, suggest
from smsim.files import bundled, read_text


def examples(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="One to print.")] = None,
    json: Json = False,
) -> None:
    """List the bundled examples, or print one.

    Any command takes their names as INPUT.
    """
    from smsim.views.table import Table

    paths = _bundled_traces()
    if name is not None:
        stem = name.removesuffix(".smtrace")
        if stem not in paths:
            raise InputError(f"there is no example '{name}'{suggest(stem, paths)}")
        paths = {stem: paths[stem]}
    texts = {stem: read_text(path) for stem, path in paths.items()}
    if json:
        show_json([{"name": n, "about": _about(text), "text": text} for n, text in texts.items()])
    elif name is not None:
        write(texts[stem].rstrip())
    else:
        table = Table("ll", [(stem, _about(text)) for stem, text in texts.items()])
        show([table, "`smsim examples NAME` prints one, and `smsim run NAME` runs it."])


def _bundled_traces() -> dict[str, Path]:
    paths = sorted(bundled("traces").iterdir(), key=lambda path: (path.suffix != ".smtrace", path))
    return {path.name.removesuffix(".smtrace"): path for path in paths if path.suffix != ".cubin"}


def _about(text: str) -> str:
    """An example opens with a comment that says what it teaches."""
    return text.partition("\n")[0].lstrip("#/ ")
