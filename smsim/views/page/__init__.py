"""One self-contained page for a run or a comparison, and a result's look in a notebook."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from smsim import __version__
from smsim.errors import missing_extra
from smsim.files import replacing
from smsim.results.difference import Difference
from smsim.results.explanation import Explanation
from smsim.results.result import Result
from smsim.views import comparison, details, difference, kernels, summary
from smsim.views.explanation import remarks, verdict
from smsim.views.findings import NO_FINDINGS, whereabouts
from smsim.views.page.charts import chart_data
from smsim.views.table import Bar, Report, Table
from smsim.views.words import counted, dialect, printable, shorten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_LAUNCHES = 5000, 1500
"""Of tables, over all the page's runs. With the charts' limits, they keep a page under 10 MB."""
_QUOTED = 3


class Overview(NamedTuple):
    """What a page of several runs opens with."""

    kind: str
    report: Report
    footnotes: list[str]


def write_page(
    results: list[Result], path: str | PathLike[str], found: Explanation | None = None
) -> None:
    """Of one run, with what `explain` has `found` in it, or of several policies."""
    names = [shorten(result.policy, 40) for result in results]
    if len(results) == 1:
        _write(path, summary.heading(results[0]), results, names, [found])
        return
    report: Report = [comparison.policy_table(results), comparison.verdict(results)]
    overview = Overview("policies", report, summary.footnotes(results))
    _write(path, comparison.heading(results), results, names, [None] * len(results), overview)


def write_difference(pair: Difference, path: str | PathLike[str]) -> None:
    report: Report = [
        *difference.introduction(pair),
        difference.verdict(pair),
        *difference.tables(pair),
    ]
    overview = Overview("changes", report, difference.notes(pair))
    title, names = difference.title_of(pair), difference.names_of(pair)
    _write(path, title, [pair.a, pair.b], names, pair.explanations or (None, None), overview)


def _write(
    path: str | PathLike[str],
    title: str,
    results: list[Result],
    names: list[str],
    explanations: Sequence[Explanation | None],
    overview: Overview | None = None,
) -> None:
    runs = [
        {"name": name, "findings": found and _findings(found)}
        | _run_tables(result, 1 / len(results))
        for result, name, found in zip(results, names, explanations, strict=True)
    ]
    headings = {"subject": title.partition(": ")[0], "headings": [*map(summary.heading, results)]}
    template = _templates().get_template("page.html")
    page = template.render(
        title=title,
        overview=overview,
        runs=runs,
        footnotes=overview.footnotes if overview else summary.footnotes(results),
        charts=chart_data(results, names) | headings,
        plotly=plotly_script().read_text(encoding="utf-8"),
        say=dialect(results[0].machine),
        version=__version__,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def notebook_html(report: Report, figure: "Figure") -> str:
    """Tables and a picture. It has no script, so it also shows where notebooks are shared."""
    from smsim.views.pictures import png_of

    picture = base64.b64encode(png_of(figure)).decode()
    return _templates().get_template("notebook.html").render(report=report, picture=picture)


def plotly_script() -> Path:
    """The library that draws the charts. Finding it is much quicker than importing plotly."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise missing_extra("An HTML page", "report")
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def _run_tables(result: Result, share: float) -> dict[str, Any]:
    listing = details.listing(result, round(_MOST_ROWS * share))
    firsts = [rows.start for _, _, rows in details.kernel_instructions(result)]
    several = len(result.kernels) > 1
    return {
        "figures": [summary.figures(result)],
        "shares": [summary.pipe_table(result), summary.stall_table(result)],
        "listings": list(zip(firsts, listing, strict=False)),
        "omissions": listing[len(firsts) :],
        "warps": details.per_warp(result),
        "partitions": details.per_partition(result),
        "sms": details.per_sm(result) if result.active_sms > 1 else [],
        "kernels": kernels.by_kernel(result) if several else [],
        "launches": _longest_launches(result, round(_MOST_LAUNCHES * share)) if several else [],
    }


def _findings(found: Explanation) -> dict[str, Any]:
    result, code = found.result, found.result.profile.instructions
    cards = [
        {
            "finding": finding,
            "where": whereabouts(finding, result),
            "saving": counted(finding.saved_cycles, "cycle"),
            "share": f"{finding.saved_cycles / result.cycles:.0%}",
            "code": [shorten(code[index].text, 100) for index in finding.instructions[:_QUOTED]],
        }
        for finding in found.findings
    ]
    prose = [verdict(found), *remarks(found), *found.notes]
    return {"cards": cards, "prose": prose if cards else [NO_FINDINGS, *prose]}


def _longest_launches(result: Result, most: int) -> Report:
    longest = sorted(result.kernels, key=lambda kernel: -kernel.cycles)[:most]
    in_order = tuple(sorted(longest, key=lambda kernel: kernel.number))
    cut = f"These are the {most:,} longest of {len(result.kernels):,} launches."
    table = details.per_kernel(replace(result, kernels=in_order))
    return [*table, cut] if len(result.kernels) > most else table


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda part: isinstance(part, Table)
    environment.tests["bar"] = lambda cell: isinstance(cell, Bar)
    return environment
