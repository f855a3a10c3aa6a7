"""The command line. A module per command group parses, calls and prints."""

import atexit
import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

# Name: (module, summary). The summaries stand here so that `--help` imports no command.
COMMANDS = {
    "demo": ("demo", "Try the whole loop on a sample company."),
    "init": ("onboarding", "Find your products, and write the first settings."),
    "doctor": ("onboarding", "Check sources, credentials, models and the schedule."),
    "schedule": ("schedule", "Install, show or run the schedule."),
    "run": ("morning", "Do whatever is due. This is cron's one entry."),
    "watch": ("morning", "Run specialists now."),
    "feedback": ("reports", "Read reports from a file."),
    "triage": ("reports", "Judge every report that has no verdict."),
    "verdicts": ("reports", "List verdicts, with their reasons and drafted replies."),
    "correct": ("reports", "Overrule a verdict, and teach later triage."),
    "eval": ("reports", "Score triage on reports that you have labelled."),
    "brief": ("morning", "Write today's briefing now."),
    "serve": ("serve", "Read the briefing, and decide, in a browser."),
    "units": ("units", "List, show, add and split units of work."),
    "promote": ("units", "Approve a unit as it now stands."),
    "reject": ("units", "Turn a unit down until its evidence changes."),
    "snooze": ("units", "Hide a unit until a day."),
    "plan": ("units", "Have a model draw a unit's blueprint."),
    "resolve": ("units", "Answer a unit's question."),
    "undo": ("units", "Take back the last decision on a unit."),
    "export": ("export", "Hand approved units to Backlog.md, beads, Ralph or GitHub."),
    "mute": ("mutes", "Keep a subject out of the briefing."),
    "mutes": ("mutes", "List the mutes in force."),
    "unmute": ("mutes", "Lift a mute."),
    "scan": ("scan", "Match lockfiles against security advisories."),
    "build": ("yard", "Work approved units until none can advance."),
    "pause": ("yard", "Start no more builds for a product."),
    "stop": ("yard", "Halt every build and model call at once."),
    "resume": ("yard", "Undo `stop`, or a product's pause."),
    "scorecard": ("yard", "Show what each source, engine and model has achieved."),
    "findings": ("lookups", "Look findings up."),
    "spend": ("spend", "Show spend against the ceiling."),
    "replay": ("upkeep", "Put a past day to another model, and compare."),
    "verify": ("upkeep", "Check the home's files against each other."),
    "backup": ("upkeep", "Write a consistent copy of the home."),
    "restore": ("upkeep", "Unpack a backup into a new home."),
    "forget": ("upkeep", "Erase a person's text from every stored file."),
    "audit": ("lookups", "Show what ran on a day, and what it saw."),
    "completion": ("onboarding", "Print a completion script for your shell."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(import_module(f"{__name__}.{COMMANDS[cmd_name][0]}"))
        # A command that is named like a builtin has an underscore after its function's name.
        command: click.Command = members.get(f"{cmd_name}_") or members[cmd_name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from morningwatch.home.errors import suggest

            ctx.fail(f"There is no command `{args[0]}`. {suggest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        from morningwatch.home.errors import MorningwatchError, warn, with_remedy

        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except MorningwatchError as error:
            warn(f"Error: {error}")
            ctx.exit(error.exit_status)
        except OSError as error:
            warn(f"Error: {with_remedy(error)}")
            ctx.exit(1)
        except Exception:
            import traceback

            # Through `warn`, since an exception's text may quote a key.
            warn(f"{traceback.format_exc()}This is a fault in Morningwatch. Please report the lines above.")
            ctx.exit(1)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="MORNINGWATCH_HOME",
    show_envvar=True,
    help="The folder that holds settings and records. By default, the platform's data folder.",
)
@click.version_option(package_name="morningwatch")
@click.pass_context
def morningwatch(ctx: click.Context, home: Path | None) -> None:
    """One morning briefing for all your products."""
    ctx.obj = home


def main() -> None:
    # Records hold no cycles, and by default the collector walks them all again and again as they load.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)  # And once more on leaving.
    # Cron's locale is often ASCII, and findings are not.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    morningwatch(prog_name="morningwatch")
