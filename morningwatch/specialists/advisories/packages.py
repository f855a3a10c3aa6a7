"""Packages, and what a lockfile tells of how they came to be there."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import msgspec

from morningwatch.specialists.advisories.trees import Unreadable

VERSION_UNKNOWN = "version unknown"

_MOST_PACKAGES = 100_000
_MOST_LINKS = 1_000_000


class Pin(msgspec.Struct, frozen=True, order=True):
    """One version of one package, under OSV's name for its ecosystem."""

    ecosystem: str
    name: str
    version: str


class Unchecked(msgspec.Struct, frozen=True, order=True):
    ecosystem: str
    name: str
    reason: str = VERSION_UNKNOWN


class Role(msgspec.Struct, frozen=True):
    """None means that the lockfile does not tell."""

    direct: bool | None = None
    development: bool | None = None
    via: tuple[str, ...] = ()
    """The other direct dependencies that bring the package in."""


class _Node(NamedTuple):
    name: str
    pin: Pin | None
    labels: tuple[str, ...]
    needs: tuple[str, ...]
    development: bool | None


def is_archive(source: str) -> bool:
    """An archive is someone else's package, even on the project's own disk."""
    return re.search(r"(?i)\.(whl|zip|tgz|tar(\.(gz|bz2|xz))?)($|[\s#?;\[])", source) is not None


def normal_name(ecosystem: str, name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower() if ecosystem == "PyPI" else name


def lookup_name(ecosystem: str, name: str) -> str:
    """The same for every spelling that the ecosystem takes for one package."""
    return name.lower() if ecosystem in ("NuGet", "Packagist") else normal_name(ecosystem, name)


class Dependencies:
    """A lockfile's graph. Entries refer to each other by labels, whose form is up to the reader."""

    def __init__(self, ecosystem: str) -> None:
        self._ecosystem = ecosystem
        self._nodes: list[_Node] = []
        self._links = 0
        self._declared: defaultdict[str, set[bool | None]] = defaultdict(set)
        self.declares_all = False
        """Whether every direct dependency was declared, so that the rest are known to be transitive."""
        self.unchecked: set[Unchecked] = set()
        self.held_in: defaultdict[Pin, set[str]] = defaultdict(set)
        """For a version that is written in an included file, that file."""
        self.gaps: list[str] = []
        """Parts of the file that could not be read."""

    def add(
        self,
        name: str,
        version: str | None,
        labels: Iterable[str] = (),
        needs: Iterable[str] = (),
        *,
        development: bool | None = None,
        ecosystem: str | None = None,
    ) -> None:
        ecosystem = ecosystem or self._ecosystem
        name = normal_name(ecosystem, name)
        pin = Pin(ecosystem, name, version) if version else None
        if pin is None:
            self.unchecked.add(Unchecked(ecosystem, name))
        self._nodes.append(_Node(name, pin, tuple(labels) or (name,), tuple(needs), development))
        self._links += len(self._nodes[-1].needs)
        if len(self._nodes) > _MOST_PACKAGES or self._links > _MOST_LINKS:
            raise Unreadable(
                f"it is past the limit of {_MOST_PACKAGES:,} packages, or of {_MOST_LINKS:,} links between "
                "them. Split the project."
            )

    def declare(self, labels: Iterable[str], *, development: bool | None, is_all: bool = True) -> None:
        """Says that the project itself, or one of its workspaces, asks for these."""
        self.declares_all = is_all
        for label in labels:
            self._declared[label].add(development)

    @property
    def pins(self) -> list[Pin]:
        return sorted({node.pin for node in self._nodes if node.pin})

    def role(self, pin: Pin) -> Role:
        """Worked out on demand, since few packages ever match an advisory."""
        own = self._by_pin.get(pin, [])
        tops = [node for node in self._with_ancestors(own) if self._is_direct(node)]
        uses = {node.development for node in own}
        if None in uses:
            uses = {use for node in tops for use in self._uses(node) or {node.development}} or {None}
        is_direct = any(map(self._is_direct, own))
        return Role(
            direct=is_direct if is_direct or self.declares_all else None,
            # One use at run time settles it, whatever is not known of the others.
            development=False if False in uses else (None if None in uses else True),
            via=tuple(sorted({node.name for node in tops} - {pin.name})),
        )

    def _uses(self, node: _Node) -> set[bool | None]:
        return {use for label in node.labels for use in self._declared.get(label, ())}

    def _is_direct(self, node: _Node) -> bool:
        # Where the project's own list is missing, what nothing else needs must be on it.
        is_unneeded = bool(self._needers) and not any(label in self._needers for label in node.labels)
        return bool(self._uses(node)) or (is_unneeded and not self.declares_all)

    def _with_ancestors(self, nodes: list[_Node]) -> list[_Node]:
        found, seen = list(nodes), set(map(id, nodes))
        for node in found:
            for needer in (needer for label in node.labels for needer in self._needers.get(label, ())):
                if id(needer) not in seen:
                    seen.add(id(needer))
                    found.append(needer)
        return found

    @cached_property
    def _by_pin(self) -> dict[Pin | None, list[_Node]]:
        by_pin = defaultdict(list)
        for node in self._nodes:
            by_pin[node.pin].append(node)
        return by_pin

    @cached_property
    def _needers(self) -> dict[str, list[_Node]]:
        needers = defaultdict(list)
        for node in self._nodes:
            for label in node.needs:
                needers[label].append(node)
        return needers
