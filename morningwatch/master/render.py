"""The briefing as Markdown, as plain text and as one self-contained page."""

import re
from datetime import date
from functools import cache, partial

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from morningwatch.home import clock
from morningwatch.home.text import markdown_text, one_line
from morningwatch.master.briefing import Briefing


def as_markdown(briefing: Briefing) -> str:
    return _render("briefing.md", briefing, markdown=True, text=partial(markdown_text, limit=1500))


def as_plain_text(briefing: Briefing) -> str:
    return _render("briefing.md", briefing, markdown=False, text=partial(one_line, limit=1500))


def as_page(briefing: Briefing) -> str:
    return _render("briefing.html", briefing)


def templates(*packages: str) -> Environment:
    """The briefing's templates, and those of other packages that build on them."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "morningwatch.master")]),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["with_code"] = _with_code
    return environment


def _with_code(message: str) -> Markup:
    """Our messages put commands and keys in backticks. All else in them stays text."""
    # Given a Markup, `sub` would have it escape the tags too.
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def day_in_words(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def _render(template: str, briefing: Briefing, **extras: object) -> str:
    return (
        _own_templates()
        .get_template(template)
        .render(
            briefing=briefing,
            day=day_in_words(date.fromisoformat(briefing.date)),
            age=partial(clock.age, until=briefing.written),
            **extras,
        )
    )


_own_templates = cache(templates)
