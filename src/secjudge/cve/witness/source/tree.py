"""The files of the analysed commit, from a git repository or a plain folder. Never a link."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from secjudge.core import limits
from secjudge.core.errors import InputError
from secjudge.cve.witness.products import is_commit
from secjudge.cve.witness.programs import git, git_blobs
from secjudge.cve.witness.source.grammars import grammar_of

# Nothing that git would take for an option, a range, a path or a search.
_REF = re.compile(r"(?!.*\.\.)\w[\w./+@-]{0,250}")


class Tree(ABC):
    note: str
    """What the evidence says of how far the tree is known to be the analysed commit."""
    paths: Sequence[str]
    links: Sequence[str]
    """Symbolic links, submodules and the like. What lies behind them is not known."""

    @abstractmethod
    def read(self, paths: Sequence[str]) -> Iterator[bytes | None]:
        """Each file in turn. None for one that is too large or cannot be read."""

    def ending_in(self, path: str) -> list[str]:
        """The files that a path may mean, seen from some other working folder."""
        named = self._by_name.get(path.rpartition("/")[2], [])
        return [
            each for each in named if f"/{each}".endswith(f"/{path}") or path.endswith(f"/{each}")
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in self.paths:
            by_name.setdefault(path.rpartition("/")[2], []).append(path)
        return by_name


class Commit(Tree):
    def __init__(self, git_dir: Path, commit: str, note: str) -> None:
        listing = git(git_dir, "ls-tree", "-r", "-z", "--full-tree", commit)
        lacking = InputError(
            f"The repository {git_dir} lacks source files of commit {commit[:12]}",
            "Check that commit out once, or clone without a filter.",
        )
        if listing is None:
            raise lacking
        unfetched = _unfetched(git_dir, commit)
        self.note, self._git_dir = note, git_dir
        self._blobs: dict[str, str] = {}
        self.links = links = []
        for entry in listing.decode(errors="replace").split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            mode, _, blob = about.split()
            if blob in unfetched and grammar_of(path):
                raise lacking
            if mode.startswith("100") and blob not in unfetched:
                self._blobs[path] = blob
            else:
                links.append(path)
        self.paths = list(self._blobs)

    def read(self, paths: Sequence[str]) -> Iterator[bytes | None]:
        ids = [self._blobs[each] for each in paths]
        return git_blobs(self._git_dir, ids, int(limits.DOCUMENT_SIZE.most))


class Folder(Tree):
    note = "The folder is taken to be the analysed commit, on the user's word."

    def __init__(self, root: Path) -> None:
        self._root = root
        paths, links, waiting = [], [], [""]
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(root / folder) as entries:
                    for entry in entries:
                        if entry.is_file(follow_symlinks=False):
                            paths.append(folder + entry.name)
                        elif not entry.is_dir(follow_symlinks=False):
                            links.append(folder + entry.name)
                        elif entry.name != ".git":
                            waiting.append(f"{folder}{entry.name}/")
            except OSError:
                links.append(folder.rstrip("/"))
        self.paths, self.links = sorted(paths), sorted(links)
        if not paths:
            raise InputError(f"{root} holds no file that can be read", "Check the path.")

    def read(self, paths: Sequence[str]) -> Iterator[bytes | None]:
        for path in paths:
            file = self._root / path
            try:
                fits = file.lstat().st_size <= limits.DOCUMENT_SIZE.most
                yield file.read_bytes() if fits else None
            except OSError:
                yield None


def _unfetched(git_dir: Path, commit: str) -> set[str]:
    """The blobs that a partial clone has left on its server."""
    if not git(git_dir, "config", "--get-regexp", "promisor|partialclone"):
        return set()
    objects = git(git_dir, "rev-list", "--objects", "--missing=print", f"{commit}^{{tree}}") or b""
    return {line[1:].decode() for line in objects.splitlines() if line.startswith(b"?")}


def git_dir_of(source: Path) -> Path | None:
    """None for a plain folder, even one that lies in some repository's work tree."""
    if not source.is_dir():
        problem = "is not a folder" if source.exists() else "does not exist"
        raise InputError(f"{source} {problem}", "Name the product's repository or source folder.")
    if os.path.lexists(source / ".git"):
        return source / ".git"
    is_bare = (source / "HEAD").is_file() and (source / "objects").is_dir()
    return source if is_bare else None


def object_folders(git_dir: Path) -> list[Path]:
    """Everywhere that git would read this repository from. A work tree's lies elsewhere."""
    found = git(git_dir, "rev-parse", "--path-format=absolute", "--git-common-dir") or b""
    counts = git(git_dir, "count-objects", "-v") or b""
    alternates = re.findall(rb'^alternate: "?(.*)', counts, re.MULTILINE)
    return [Path(os.fsdecode(each)) for each in (*found.splitlines(), *alternates)]


def commit_of(git_dir: Path, ref: str) -> str:
    """A version such as `1.4.0` is usually tagged `v1.4.0`, and a clone's branches are remote."""
    names = [ref] if is_commit(ref) else [ref, f"v{ref}", f"origin/{ref}"]
    for name in names if _REF.fullmatch(ref) else ():
        if found := git(git_dir, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}"):
            commit = found.decode().strip()
            # A branch can be named like a commit that it does not point at.
            if not is_commit(ref) or ref.isdigit() or commit.startswith(ref.lower()):
                return commit
    where = git_dir.parent if git_dir.name == ".git" else git_dir
    if git(git_dir, "rev-parse", "--git-dir") is None:
        raise InputError(f"{where} is not a git repository that git can read", "Clone it again.")
    raise InputError(
        f"The repository {where} lacks the analysed commit '{ref[:100]}'",
        "Fetch that commit, or give a plain folder that holds it.",
    )
