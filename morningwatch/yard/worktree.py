"""A checkout that untrusted code may write in.

Git's data for it lies outside and is always named outright, and nothing here looks into a nested
repository, so no file that an engine leaves behind can make git run anything.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from morningwatch.repos.git import GitError, git
from morningwatch.yard.clone import Clone
from morningwatch.yard.faults import Fault

_MOST_FILES = 500
_LARGEST_FILE = _LARGEST_CHANGE = 20 * 1024 * 1024
# What running tests leaves behind, in a repository that forgot to ignore it.
_LITTER = (
    "__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".coverage",
    "*.egg-info/", "node_modules/", ".venv/",
)  # fmt: skip


class Worktree:
    def __init__(self, clone: Clone, place: Path) -> None:
        self.clone = clone
        self.folder = place / "work"
        self.user_folder = place / "home"
        self.git_folder = place / "git"
        self.installed: list[str] = []
        """What `setup` added. It outlasts a reset, and is no part of a change."""

    def reset(self, commit: str) -> None:
        """Makes it a fresh copy of the commit, but for what is installed."""
        is_new = not self.folder.exists()
        if is_new:
            self.folder.mkdir(parents=True)
            self.git_folder.mkdir()
            (self.git_folder / "commondir").write_text(f"{self.clone.folder}\n")
            (self.folder / ".git").write_text(f"gitdir: {self.git_folder}\n")
        (self.git_folder / "HEAD").write_text(f"{commit}\n")
        if not is_new:
            for path in self._untracked():
                remove(self.folder / path)
        self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)

    def overlay(self, commit: str, paths: Sequence[str]) -> None:
        """Takes those files from another commit."""
        self._git("checkout", "--no-overlay", commit, "--", *paths)

    def apply(self, patch: bytes) -> bool:
        """False if it conflicts, and then the caller resets."""
        try:
            self._git("apply", "--3way", "--whitespace=nowarn", stdin=patch)
        except GitError:
            return False
        return True

    def note_installed(self) -> None:
        self.installed += self._untracked()

    def install_from(self, other: "Worktree") -> None:
        """Copies, so that an engine cannot change what verification will run."""
        pairs = [(other.folder / path, self.folder / path) for path in other.installed]
        for source, target in (*pairs, (other.user_folder, self.user_folder)):
            if source.exists() or source.is_symlink():
                target.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(["cp", "-RPp", source, target], check=True)
        self.installed = other.installed

    def commit(self, base: str, planned: Sequence[str], message: str, date: str) -> str | None:
        """All that differs from the base, as one commit; None if nothing does."""
        excludes = [f"--exclude={pattern}" for pattern in _LITTER]
        changed = self._list("--modified", "--deleted", "--others", "--exclude-standard", *excludes)
        # A planned file counts even if it is ignored.
        changed += [path for path in planned if (self.folder / path).is_file()]
        changed = [path for path in dict.fromkeys(changed) if path in planned or not self._is_installed(path)]
        if len(changed) > _MOST_FILES or not all(map(self._is_plain, changed)):
            odd = next((path for path in changed if not self._is_plain(path)), f"over {_MOST_FILES} files")
            raise Fault(
                "scope", f"The change holds {odd}; only plain files of up to 20 MiB can be part of one."
            )
        changed = [path for path in changed if path in planned or not self._is_untouched(base, path)]
        # Its diff is read whole, and takes many times its size in memory.
        if (
            sum(file.stat().st_size for file in map(self.folder.joinpath, changed) if file.is_file())
            > _LARGEST_CHANGE
        ):
            raise Fault("scope", "The changed files come to over 20 MiB, which is the most for one change.")
        listing = "".join(f"{path}\0" for path in changed).encode(errors="surrogateescape")
        self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listing)
        tree = self._git("write-tree").strip()
        if tree == self._git("rev-parse", f"{base}^{{tree}}").strip():
            return None
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        made = git(self.clone.folder, "commit-tree", tree, "-p", base, stdin=message.encode(), env=dates)
        return made.decode().strip()

    def path_of(self, name: str) -> Path:
        """For reading or writing from outside the sandbox, where a link could lead anywhere."""
        path = self.folder.resolve() / name
        if not self._is_plain(name):
            raise Fault(
                "scope", f"{name} is a link or is not a plain file, and a change may hold only plain files."
            )
        return path

    def _is_plain(self, name: str) -> bool:
        path = Path(os.path.realpath(self.folder), name)
        if path.is_symlink() or os.path.realpath(path) != str(path):
            return False
        return not path.exists() or (path.is_file() and path.stat().st_size <= _LARGEST_FILE)

    def _is_untouched(self, base: str, name: str) -> bool:
        """Git calls a file modified if its stored line endings disagree with its attributes."""
        path = self.folder / name
        if not path.is_file():
            return False
        mode = "100755" if os.access(path, os.X_OK) else "100644"
        content = self._git("hash-object", "--no-filters", "--", name).strip()
        return self._git("ls-tree", base, "--", name).startswith(f"{mode} blob {content}")

    def _is_installed(self, path: str) -> bool:
        return any(
            path == entry or (entry.endswith("/") and path.startswith(entry)) for entry in self.installed
        )

    def _untracked(self) -> list[str]:
        return [path for path in self._list("--others", "--directory") if not self._is_installed(path)]

    def _list(self, *options: str) -> list[str]:
        return self._git("ls-files", "-z", *options).split("\0")[:-1]

    def _git(self, *arguments: str, stdin: bytes = b"") -> str:
        places = {"GIT_DIR": str(self.git_folder), "GIT_WORK_TREE": str(self.folder)}
        return git(self.folder, *arguments, stdin=stdin, env=places).decode(errors="surrogateescape")


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Go's module cache, for one, is read-only.
        subprocess.run(["chmod", "-R", "u+rwX", path], check=False)
        shutil.rmtree(path)
