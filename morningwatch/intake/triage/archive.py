"""Everything that triage knows: each report in its latest wording, the history, and the verdicts so far."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import cached_property

from morningwatch.findings.history import VerdictName, read_history, verdict_of_labels
from morningwatch.findings.record import Finding
from morningwatch.findings.store import Findings, SubjectKey
from morningwatch.findings.urgency import urgent_reason
from morningwatch.home import clock
from morningwatch.home.folder import Home
from morningwatch.intake.triage.verdicts import OPERATOR, Verdict, standing_verdicts
from morningwatch.intake.units.decisions import LIVE, History
from morningwatch.intake.units.ledger import Ledger, Unit

_PROVISIONAL_FOR = timedelta(days=3)


class Archive:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.reports = {SubjectKey.of(report): report for report in Findings(home).reports()}
        self.verdicts = standing_verdicts(home)
        self.is_scoring = False
        self._open: dict[tuple[str, str], Collection[str]] = {}

    @cached_property
    def history(self) -> dict[SubjectKey, Finding]:
        return {SubjectKey.of(report): report for report in read_history(self.home)}

    @cached_property
    def units(self) -> list[Unit]:
        """All but the withdrawn."""
        return self._ledger.units((*LIVE, "shipped", "rejected"))

    @cached_property
    def _shipped(self) -> list[Unit]:
        return self._ledger.units(["shipped"])

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self.home)

    def pending(self, product: str | None, *, with_provisional: bool) -> list[Finding]:
        lately = clock.stamp(clock.now() - _PROVISIONAL_FOR)

        def is_owed_a_hearing(key: SubjectKey) -> bool:
            return with_provisional and self.verdicts[key].provisional and self.verdicts[key].at > lately

        return [
            report
            for key, report in self.reports.items()
            if product in (None, report.product)
            and (not self.has_verdict_on(report) or is_owed_a_hearing(key))
        ]

    def has_verdict_on(self, report: Finding) -> bool:
        """On its present wording. The operator's verdict outlasts any edit."""
        old = self.verdicts.get(SubjectKey.of(report))
        return old is not None and (old.finding == report.id or old.decided_by == OPERATOR)

    def is_open(self, key: SubjectKey) -> bool:
        if key[:2] not in self._open:
            self._open[key[:2]] = Findings(self.home).open_subjects(*key[:2]).keys()
        return key.subject in self._open[key[:2]]

    def precedes(self, unit: Unit, report: Finding) -> bool:
        """Whether all that the unit rests on is older than the report."""
        refs = History(unit.decisions).causes
        first = self.reports.get(refs[0].key) if refs else None
        is_member = any(ref.subject == report.subject for ref in refs)
        return not is_member and (first is None or first.happened <= report.happened)

    def link_duplicate(self, verdict: Verdict, original: Finding | Unit) -> None:
        """Makes the verdict a duplicate, or a regression if what it matches was thought to be mended."""
        name = original.id if isinstance(original, Unit) else original.ref
        shipped = self._shipped_unit(original)
        if shipped or (isinstance(original, Finding) and self._was_closed_as_fixed(original)):
            verdict.verdict, verdict.regression_of = "fix", shipped.id if shipped else name
            verdict.reason = f"a regression of {verdict.regression_of}"
            verdict.acceptance = (shipped and shipped.acceptance) or [f"What {name} reported does not happen"]
        elif verdict.hotfix and not self._is_hotfix(original):
            # Filing an emergency under lesser work would lower its floor by another road.
            verdict.verdict, verdict.reason = "fix", f"urgent, though it is like {name}"
        else:
            verdict.verdict, verdict.duplicate_of = "duplicate", name
            verdict.original = original.id if isinstance(original, Finding) else None

    def hold_out(self, rows: Sequence[Finding]) -> None:
        """For scoring: the rows count as unjudged reports, and nothing is known of their labels."""
        hidden, self.is_scoring = {row.words for row in rows}, True
        for known in (self.history, self.reports):
            for key in [key for key, report in known.items() if report.words in hidden]:
                del known[key]
                self.verdicts.pop(key, None)
        self.reports |= {SubjectKey.of(row): row for row in rows}

    def _is_hotfix(self, original: Finding | Unit) -> bool:
        if isinstance(original, Unit):
            return original.hotfix
        verdict = self.verdicts.get(SubjectKey.of(original))
        return verdict.hotfix if verdict else urgent_reason(*original.words, original.labels) is not None

    def _shipped_unit(self, original: Finding | Unit) -> Unit | None:
        if isinstance(original, Unit):
            return original if original.state == "shipped" else None
        for unit in self._shipped:
            if original.subject in (ref.subject for ref in History(unit.decisions).causes):
                return unit
        return None

    def _was_closed_as_fixed(self, report: Finding) -> bool:
        key = SubjectKey.of(report)
        verdict = self.verdicts.get(key)
        kind = verdict.verdict if verdict else verdict_of_labels(report.labels)
        if kind != "fix" or key.source == "feedback" or self.is_open(key):
            return False
        last = Findings(self.home).search(
            source=key.source, product=key.product, subject=key.subject, newest=1
        )
        return (last[0] if last else report).data.get("reason") == "completed"

    def in_time_order(self, product: str) -> list[Finding]:
        def written(report: Finding) -> str:
            is_undated_history = report.kind.endswith(".history") and not report.data.get("created")
            return "" if is_undated_history else report.happened

        return sorted(self._by_product[product], key=written)

    @cached_property
    def _by_product(self) -> dict[str, list[Finding]]:
        known = defaultdict(list)
        for report in (self.history | self.reports).values():
            known[report.product].append(report)
        return known

    def lessons(self) -> list[tuple[Finding, VerdictName | None, bool]]:
        """What people decided: labels, then the operator's corrections. Never our own verdicts.

        With each goes whether it is a correction.
        """
        taught = {
            key: (report, verdict_of_labels(report.labels), False) for key, report in self.history.items()
        }
        for key, verdict in self.verdicts.items():
            if verdict.decided_by == OPERATOR and key in self.reports:
                taught.pop(key, None)  # The newest lesson goes last.
                taught[key] = (self.reports[key], verdict.verdict, True)
        return list(taught.values())
