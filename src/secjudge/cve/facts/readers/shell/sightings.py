"""Signs of another copy of a package, in output that gave no fact about packages.

They prove nothing. They only keep a manifest from being taken for the list of every copy.
"""

import re
from collections import defaultdict
from posixpath import basename, normpath

from secjudge.cve.facts.model import Excerpt, Fact, Installed
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.readers.shell.output import output_of
from secjudge.cve.facts.readers.shell.packages import manifest_of
from secjudge.cve.model import ToolCall

_PINNED = re.compile(
    r"""(?<![\w@./-])(@?\w[\w./-]*+)[\s"':=@{]{1,40}(?:(?:version|jar)[\s"':=]{1,9})?"""
    r"v?(\d+\.\d[\w.+-]*)"
)
# go.sum, `go mod graph` and Maven's verbose tree have versions that were weighed and not built.
_ONLY_WEIGHED = re.compile(r" v\S+ h1:|^\S+ \S+@v\S+$| - omitted for ")


class Sightings:
    def __init__(self) -> None:
        self._versions: dict[str, set[str]] = defaultdict(set)
        self._unopened: dict[str, set[str]] = defaultdict(set)
        """Manifests in subfolders that were only named, by their file's name."""
        self._opened: set[str | None] = set()

    def add(self, call: ToolCall, facts: list[Fact]) -> None:
        shown = [each for each in facts if isinstance(each, Excerpt | Installed)]
        quoted = {line for each in shown for line in each.quote.split("\n")}
        unread = [line for line in output_of(call).lines if line not in quoted]
        for path in (normpath(line) for line in unread if re.fullmatch(r"\.?[\w./-]+", line)):
            is_nested = "/" in path and not path.startswith("/")
            if is_nested and path not in self._opened and owner_of(path) == "product":
                self._unopened[basename(path)].add(path)
        for each in shown:
            self._opened.add(each.path)
            self._unopened[basename(each.path or "")].discard(each.path or "")
            is_manifest = manifest_of(each.path or "")
            if isinstance(each, Excerpt) and each.owner != "test" and not is_manifest:
                unread += each.text.split("\n")
        text = "\n".join(line for line in unread if not _ONLY_WEIGHED.search(line))
        for name, version in _PINNED.findall(text):
            self._versions[_key(name)].add(version.rstrip("."))
        for name in re.findall(r"/([\w.-]+)/pom\.properties", text):  # The list of a shaded jar.
            self._versions[_key(name)].add("unknown")

    def has_another(self, copy: Installed) -> bool:
        versions = self._versions.get(_key(copy.package.name), set())
        own = (copy.version or "").removeprefix("v")
        is_listed_again = copy.path and self._unopened.get(basename(copy.path))
        return bool(is_listed_again) or len(versions) > (own in versions)


def _key(name: str) -> str:
    return re.sub(r"[_.]", "-", name.rpartition(":")[2].lower())
