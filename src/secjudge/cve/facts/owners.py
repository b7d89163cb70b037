"""Whose code a file is, as far as its path tells."""

import re
from itertools import takewhile
from typing import Literal

Owner = Literal["product", "dependency", "test", "unknown"]
"""`test` is all that surely does not ship. `unknown` ships as far as doubt goes, and proves
nothing."""

_DEPENDENCIES = {
    "vendor",
    "node_modules",
    "site-packages",
    "dist-packages",
    "rpm_libs",
    "transitive_env",
    "dependencies-sources",
    ".m2",
}
_TESTS = {"test", "tests", "__tests__", "testdata"}
_MAY_NOT_SHIP = {"example", "examples", "sample", "samples", "doc", "docs", "benchmarks", "e2e"}
_TEST_FILE = re.compile(r".*_test\.(go|py)|test_.*\.py|conftest\.py|.*\.(test|spec)\.[cm]?[jt]sx?")
_PROSE = (".md", ".rst", ".adoc")


def owner_of(path: str) -> Owner:
    *folders, name = path.replace("\\", "/").split("/")
    if not name:
        return "unknown"
    if _TEST_FILE.fullmatch(name) or name.lower().endswith(_PROSE):
        return "test"
    if _DEPENDENCIES.intersection(folders) or "pkg/mod/" in path:
        # What a module of tests or their tools vendors ships no more than that module does.
        outer = list(takewhile(lambda each: each not in _DEPENDENCIES, folders))
        return "test" if "testdata" in outer or _TESTS.intersection(outer[:1]) else "dependency"
    # Under Maven's src/main, folders are parts of a package's name, as in com/example/test.
    if "/src/main/" in f"/{path}":
        folders = f"/{path}".partition("/src/main/")[0].split("/")
        return "unknown" if (_TESTS | _MAY_NOT_SHIP).intersection(folders) else "product"
    if "testdata" in folders or "/src/test/" in f"/{path}":
        return "test"
    if _TESTS.intersection(folders):
        # Go builds a folder named test like any other, and a package can ship one of its own.
        at_the_top = folders[0] in _TESTS or "__tests__" in folders or "tests" in folders
        return "test" if at_the_top and not name.endswith(".go") else "unknown"
    return "unknown" if _MAY_NOT_SHIP.intersection(folders) else "product"


def within_dependency(path: str) -> str:
    """What follows the folder that holds the dependencies, such as `vendor/`."""
    parts = path.replace("\\", "/").rpartition("pkg/mod/")[2].split("/")
    holders = [place for place, part in enumerate(parts) if part in _DEPENDENCIES]
    return "/".join(parts[holders[-1] + 1 :] if holders else parts)
