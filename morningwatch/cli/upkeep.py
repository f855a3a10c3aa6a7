"""`backup`, `restore`, `forget`, `verify` and `replay`."""

import sys
from pathlib import Path

import click

from morningwatch.cli.common import home_root, json_option, open_home, say, say_json, say_table
from morningwatch.findings.store import SubjectKey
from morningwatch.home import clock
from morningwatch.home.errors import MorningwatchError, UsageError, warn
from morningwatch.home.text import counted, one_line

_SHOWN = 30


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--with-credentials", is_flag=True, help="Put credentials.toml in it too.")
@json_option
def backup(file: Path, with_credentials: bool, as_json: bool) -> None:
    """Write a consistent copy of the home to FILE, a zip. Runs may go on meanwhile."""
    from morningwatch.upkeep.backup import back_up

    copied = back_up(open_home(), file, with_credentials=with_credentials)
    if as_json:
        say_json(copied._asdict())
    else:
        left_out = "" if with_credentials else " It holds no credentials."
        say(f"Wrote {counted(copied.files, 'file')} to {file} ({copied.size:,} bytes).{left_out}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Unpack a backup into the home, which must be new or empty."""
    from morningwatch.upkeep import backup as backups

    root = home_root().expanduser()
    copied = backups.restore(file, root)
    if as_json:
        say_json(copied._asdict())
    else:
        say(f"Restored {counted(copied.files, 'file')} to {root}. Run `morningwatch doctor` next.")


@click.command()
@click.argument("who")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def forget(who: str, yes: bool, as_json: bool) -> None:
    """Erase a person's text from every stored file, for good.

    WHO is an email address, a GitHub login, a finding's id, or words in their reports, such as a name.
    """
    from morningwatch.upkeep import forgetting, people

    home = open_home()
    person = people.find_person(home, who)
    reports = {SubjectKey.of(found): found for found in reversed(person.findings)}
    if not reports:
        raise MorningwatchError(
            "No finding is by that person or mentions them. Try `morningwatch findings --search`."
        )
    if not yes:
        for found in list(reports.values())[:_SHOWN]:
            warn(one_line(f"{found.product} {found.source} {found.ref}: {found.title}"))
        question = f"Erase {counted(len(reports), 'report')}, and any build for them? It cannot be undone."
        if not (sys.stdin.isatty() and click.confirm(question, err=True)):
            raise UsageError(f"Nothing was erased. To erase {counted(len(reports), 'report')}, add --yes.")
    erased = forgetting.forget(home, person)
    if as_json:
        say_json({"findings": [found.id for found in person.findings], **erased._asdict()})
    else:
        say(f"Erased {counted(len(reports), 'report')} from {counted(len(erased.files), 'file')}.")
        if erased.builds:
            say(f"Discarded what was built for {', '.join(erased.builds)}.")
        for line in erased.left:
            say(one_line(line, 800))
        say(
            "Copies outside the home remain. Delete older backups and your own exports, and ask the source "
            "and your model provider to erase theirs."
        )


@click.command()
@json_option
def verify(as_json: bool) -> None:
    """Check the home's files against each other."""
    from morningwatch.upkeep.verifying import Verifier

    flaws = Verifier(open_home()).verify()
    if as_json:
        say_json(flaws)
    else:
        for flaw in flaws[:_SHOWN]:
            say(one_line(f"{flaw.file}: {flaw.problem} {flaw.remedy}", 800))
        say(f"{counted(len(flaws), 'flaw')}." if flaws else "The home's files agree with each other.")
    sys.exit(bool(flaws))


@click.command()
@click.argument("date", nargs=-1, required=True)
@click.option("--model", metavar="M", required=True, help="PROVIDER:MODEL.")
@json_option
def replay(date: tuple[str, ...], model: str, as_json: bool) -> None:
    """Put DATE's reports and briefing to another model, and show where it differs. It changes nothing."""
    from morningwatch.models.door import Door
    from morningwatch.models.prices import dollars
    from morningwatch.upkeep import replay as replaying

    door = Door(home := open_home())
    result = replaying.replay(door, clock.parse_day(" ".join(date), home.today()), model)
    if as_json:
        say_json(result)
    else:
        differing = [one for one in result.verdicts if one.differs]
        say(
            f"{model} differs on {len(differing)} of {counted(len(result.verdicts), 'report')}, for "
            f"{dollars(result.cost)}."
        )
        if differing:
            rows = ((one.product, one.ref, f"{one.then} ({one.by})", one.now, one.title) for one in differing)
            say_table([("product", "report", "then", "now", "title"), *rows])
        for heading, lines in (
            ("The opening then", result.opening_then),
            ("The opening now", result.opening_now),
        ):
            if lines:
                say(f"\n{heading}:\n" + "\n".join(f"  {line}" for line in lines))
    if door.trouble:
        raise door.trouble
