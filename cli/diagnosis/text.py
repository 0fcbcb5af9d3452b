"""Doctor's report for the terminal."""

from collections.abc import Iterator
from textwrap import fill, indent
from typing import Any

from .findings import Level
from .forwarding import ForwardedFor

_LABELS = {Level.BLOCKS: "because", Level.UNSAFE: "UNSAFE", Level.NOTE: "note"}
_WIDTH = 100


def report_lines(report: dict[str, Any]) -> Iterator[str]:
    pages = report["pages"]
    for page in pages:
        yield f"{page['url']}  {page['status'] or '-'}  {_verdict(page)}"
        for finding in page["findings"]:
            yield _item(f"    {_LABELS[finding['level']]:8}", finding["problem"])
    cached = sum(page["cached"] for page in pages)
    yield f"\n{cached} of {len(pages)} would be cached." + (
        "" if report["changes"] else " No change to advise."
    )
    if report["changes"]:
        yield "\nThe smallest safe change, in this order:"
    for number, change in enumerate(report["changes"], 1):
        yield _item(f"{number:3}. ", f"{change['change']} [{len(change['pages'])} of {len(pages)}]")
    if report["settings"]:
        yield "\nAs settings, for a file given with --config:\n" + indent(report["settings"], "    ")
    for override in report["overrides"]:
        yield "\n" + _item("", override)
    if report["forwarded_for"] == ForwardedFor.READ:
        yield "\nThe origin reads X-Forwarded-For."
    yield "\nWhat doctor cannot see:"
    yield from (_item("  - ", unseen) for unseen in report["unseen"])


def _verdict(page: dict[str, Any]) -> str:
    if not page["cached"]:
        return "not cached"
    return f"cached for {page['lifetime']:g} s" + (" (a guessed lifetime)" if page["guessed"] else "")


def _item(label: str, text: str) -> str:
    margin = " " * len(label)
    return fill(text, _WIDTH, initial_indent=label, subsequent_indent=margin, break_on_hyphens=False)
