"""Whose code a file is."""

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
_MAY_NOT_SHIP = {
    *("example", "examples", "sample", "samples", "demo", "demos", "doc", "docs"),
    *("bench", "benchmark", "benchmarks", "jmh", "e2e", "fuzz", "spec", "cypress"),
    *("fixtures", "testFixtures", "integrationTest", "mocks", "__mocks__", "testing", "testutil"),
    *("scripts", "hack", "buildSrc", ".github"),
}
_BUILD_FILE = re.compile(
    r"(setup|noxfile)\.py|magefile\.go|([gG](ulp|runt)file|.*\.(config|stories|d))\.[cm]?[jt]sx?"
)
_BUILD_TAG = re.compile(
    r"^//(?:go:build| \+build) .*(?<![!\w])(ignore|tools|mage|e2e|\w*test\w*|integration)\b",
    re.MULTILINE,
)
_TEST_FILE = re.compile(r".*_test\.(go|py)|test_.*\.py|conftest\.py|.*\.(test|spec)\.[cm]?[jt]sx?")
_PROSE = (".md", ".rst", ".adoc")


def owner_of(path: str, text: str = "") -> Owner:
    """`text` is the start of the file, where Go marks those that a plain build leaves out."""
    owner = _by_path(path)
    *folders, name = path.split("/")
    is_a_tool = _BUILD_FILE.fullmatch(name) or folders[:1] == ["tools"] or "/src/it/" in f"/{path}"
    return "unknown" if owner == "product" and (is_a_tool or _BUILD_TAG.search(text)) else owner


def _by_path(path: str) -> Owner:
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
