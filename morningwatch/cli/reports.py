"""`feedback add`, and the commands about verdicts."""

import sys
from collections.abc import Sequence
from typing import BinaryIO, get_args

import click

from morningwatch.audit.trail import audited_run
from morningwatch.cli.common import (
    file_name,
    json_option,
    open_home,
    product_option,
    say,
    say_json,
    say_table,
)
from morningwatch.findings.history import VERDICT_NAMES, VerdictName, verdict_of_labels
from morningwatch.findings.store import Findings, SubjectKey
from morningwatch.home.errors import UsageError, warn
from morningwatch.home.folder import Home
from morningwatch.home.settings import DateOrder
from morningwatch.home.text import counted, one_line
from morningwatch.intake.triage.verdicts import Verdict, standing_verdicts
from morningwatch.models.choice import RULES
from morningwatch.models.door import Door
from morningwatch.specialists.feedback.importer import FORMATS, import_reports, read_rows
from morningwatch.specialists.protocol import Watch


@click.group()
def feedback() -> None:
    """Reports from customers."""


@feedback.command()
@click.argument("file", type=click.File("rb"))
@click.option("--product", metavar="P", required=True, help="The product that the reports are about.")
@click.option("--format", "form", type=click.Choice(FORMATS), help="By default, from the name or content.")
@click.option("--dates", type=click.Choice(get_args(DateOrder)), help="How to read 03/06/2027.")
@json_option
def add(file: BinaryIO, product: str, form: str | None, dates: DateOrder | None, as_json: bool) -> None:
    """Read reports from FILE: JSON Lines, CSV, Markdown, text or .eml. `-` is standard input."""
    home = open_home(needs_products=True)
    home.product(product)
    name = file_name(file)
    with audited_run(home, "feedback", product=product) as run:
        imported = import_reports(Watch(run, product), file, name, form=form, dates=dates)
        run.result |= {"file": name, "new_findings": imported.added, "history": imported.history}
    if as_json:
        say_json(imported)
        return
    parts = [f"Added {counted(imported.added, 'report')} to {product}"]
    if imported.history:
        parts.append(f"{counted(imported.history, 'labelled row')} kept as history")
    if imported.already_there:
        parts.append(f"{imported.already_there:,} already there")
    if imported.empty:
        parts.append(f"{counted(imported.empty, 'row')} with no text skipped")
    say("; ".join(parts) + ".")


@click.command()
@product_option
@json_option
def triage(product: str | None, as_json: bool) -> None:
    """Judge every report that has no verdict."""
    from morningwatch.intake.triage import desk

    home = open_home()
    findings = Findings(home)
    if product is not None and product not in findings.names("product"):
        home.product(product)
    made = desk.triage(door := Door(home), product)
    _show([verdict for verdict in made if verdict.verdict], home, as_json, "Every report has a verdict.")
    left = [verdict for verdict in made if verdict.verdict is None]
    for verdict in left:
        warn(
            f"Report {verdict.ref} is left for you: {verdict.reason} Run `morningwatch correct "
            f"{verdict.finding} VERDICT`."
        )
    if door.trouble:
        raise door.trouble
    if left:
        sys.exit(1)


@click.command()
@product_option
@json_option
def verdicts(product: str | None, as_json: bool) -> None:
    """List each report's verdict, oldest first."""
    home = open_home()
    standing = [verdict for verdict in standing_verdicts(home).values() if product in (None, verdict.product)]
    _show(standing, home, as_json, "No verdicts yet. `morningwatch triage` makes them.")


@click.command()
@click.argument("report")
@click.argument("verdict", type=click.Choice(VERDICT_NAMES))
@product_option
@click.option("--hotfix/--no-hotfix", default=None, help="Set or clear the hotfix flag.")
@click.option("--of", "duplicate_of", metavar="REF", help="For a duplicate: the earlier report.")
@click.option("--reason", metavar="R", help="Why. A model reads this when it judges later reports.")
@json_option
def correct(
    report: str,
    verdict: VerdictName,
    product: str | None,
    hotfix: bool | None,
    duplicate_of: str | None,
    reason: str | None,
    as_json: bool,
) -> None:
    """Overrule the verdict on REPORT: its ref, issue number or finding id. Units follow at the next brief."""
    from morningwatch.intake.triage import corrections

    home = open_home()
    corrected = corrections.correct(
        home, report, verdict, product=product, hotfix=hotfix, duplicate_of=duplicate_of, reason=reason
    )
    if as_json:
        say_json(corrected)
    else:
        _show([corrected], home, as_json, "")


@click.command("eval")
@click.argument("file", type=click.File("rb"))
@click.option("--product", metavar="P", help="Whose history, docs and notes to use. Default: the only one.")
@click.option("--model", metavar="M", help="PROVIDER:MODEL, or `rules`, in place of the configured triager.")
@click.option("--limit", type=click.IntRange(min=1), help="Only the first so many rows.")
@json_option
def eval_(file: BinaryIO, product: str | None, model: str | None, limit: int | None, as_json: bool) -> None:
    """Score the triager on the labelled rows of FILE. It stores no report and no verdict."""
    from morningwatch.intake.triage.evaluation import evaluate
    from morningwatch.models.prices import dollars

    door = Door(home := open_home())
    if product:
        home.product(product)
    names = list(home.settings.products)
    product = product or (names[0] if len(names) == 1 else "(none)")
    _, _, reports = read_rows(home, product, file, file_name(file))
    rows = [report for report in reports.values() if verdict_of_labels(report.labels)]
    if not rows:
        raise UsageError(
            f"{file_name(file)} has no labelled row. Add a `label` column: bug, feature or question."
        )
    model = model or door.name_for("triage")
    score = evaluate(door, rows[:limit], None if model == RULES else model)
    if as_json:
        say_json(score)
    else:
        say(f"{score.triager} on {counted(score.rows, 'row')}, for {dollars(score.cost)}")
        say(f"Macro-F1 {score.macro_f1:.3f}, accuracy {score.accuracy:.3f}\n")
        figures = (
            (name, str(c.rows), f"{c.precision:.2f}", f"{c.recall:.2f}", f"{c.f1:.2f}")
            for name, c in score.classes.items()
        )
        say_table([("label", "rows", "precision", "recall", "F1"), *figures])
    if door.trouble:
        raise door.trouble


def _show(listed: Sequence[Verdict], home: Home, as_json: bool, when_empty: str) -> None:
    if as_json:
        say_json(listed)
        return
    titles = {SubjectKey.of(report): report.title for report in (Findings(home).reports() if listed else [])}
    for verdict in listed:
        name = (verdict.verdict or "left for you") + (", hotfix" if verdict.hotfix else "")
        say(one_line(f"{verdict.product} {verdict.ref}: {titles.get(verdict.key, '')}"))
        say("  " + one_line(f"{name} ({verdict.decided_by}): {verdict.reason}", 400))
        if verdict.reply and verdict.decided_by != RULES:
            say("  " + one_line(f"Draft reply: {verdict.reply}", 2100))
    if not listed:
        say(when_empty)
