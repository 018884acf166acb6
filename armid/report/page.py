"""A page's parts, and their HTML. Everything that is put in stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. The first cell of each row names it."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A titled part of a page.

    Attributes:
        images: PNG files as base64.
        code: Text to copy.
        animation: What the page's script draws: see `trajectory_page`.
        folded: Whether it opens only on a click.
    """

    title: str
    text: str = ""
    images: Sequence[str] = ()
    tables: Sequence[Table] = ()
    items: Sequence[str] = ()
    code: str = ""
    animation: dict[str, Any] | None = None
    folded: bool = False


@dataclass(frozen=True)
class Page:
    """The verdict comes first, and every warning right after it."""

    title: str
    verdict: str
    warnings: Sequence[str] = ()
    sections: Sequence[Section] = field(default_factory=list)

    def html(self) -> str:
        """One file that loads nothing else."""
        loader = jinja2.FileSystemLoader(Path(__file__).parent)
        environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return re.sub("[\ud800-\udfff]", "?", environment.get_template("page.html").render(vars(self)))


def with_error(value: float, std: float) -> str:
    """An estimate, to the second digit of its uncertainty."""
    if not 1e-12 < std < 1e12:
        return f"{value:.4g}"
    digits = max(0, 1 - int(f"{std:e}".split("e")[1]))
    return f"{round(value, digits) + 0.0:.{digits}f} ± {std:.{digits}f}"
