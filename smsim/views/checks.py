"""A capture's outputs beside the card's."""

from collections import Counter
from typing import Any

from smsim.results.checks import Check
from smsim.results.result import FORMAT_VERSION
from smsim.views.table import Report, Table
from smsim.views.words import shorten

_HUGE = 1e9


def check_report(checks: list[Check]) -> Report:
    rows = [
        (
            str(each.number),
            each.verdict,
            *(f"{count:,}" if count else "" for count in _counts(each)),
            shorten(each.title, 60),
        )
        for each in checks
    ]
    header = ("launch", "outputs", "card wrote", "rounded", "wrong", "unknown", "kernel")
    causes = [
        f"Launch {each.number}: {each.error or _difference(each)}"
        for each in checks
        if each.error or each.first_wrong
    ]
    verdicts = Counter(each.verdict for each in checks)
    total = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items())
    return [
        Table("rlrrrrl", rows, header, "Bytes, beside the card's"),
        *causes,
        f"In all: {total}.",
    ]


def check_record(checks: list[Check]) -> dict[str, Any]:
    kernels = [
        each._asdict() | {"verdict": each.verdict, "worst": min(each.worst, _HUGE)}
        for each in checks
    ]
    return {"format": FORMAT_VERSION, "kernels": kernels}


def _difference(check: Check) -> str:
    size = f"; the worst is {check.worst:,.1f} times the tolerance" if check.worst < _HUGE else ""
    return f"first differs at {check.first_wrong}{size}"


def _counts(check: Check) -> tuple[int, ...]:
    return check.written_bytes, check.rounded_bytes, check.wrong_bytes, check.unknown_bytes
