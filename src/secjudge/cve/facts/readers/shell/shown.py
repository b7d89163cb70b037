"""The lines of one file or listing that a command showed, and how far they can be trusted."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from secjudge.cve.facts.model import Installed, Inventory
from secjudge.cve.facts.owners import Owner, owner_of
from secjudge.cve.facts.packages import Package
from secjudge.cve.facts.readers.shell.search import Search

_OUTSIDE = re.compile(r"(\.\.|/(tmp|var/tmp|private|usr/lib|usr/local/go|dev|proc))(/|$)|(.*/)?~")


class Line(NamedTuple):
    text: str
    printed: str
    """With the name and number that the tool put before it."""
    number: int | None = None
    follows: bool = False
    """In the file, it comes straight after the line that was shown before it."""
    clipped: bool = False

    def through(self, last: "Line") -> "Line":
        """This line and the next as one quote."""
        return self._replace(printed=f"{self.printed}\n{last.printed}", clipped=last.clipped)


@dataclass(eq=False)
class Shown:
    path: str
    """The file, or for a listing the folder in which it was made."""
    lines: list[Line] = field(default_factory=list)
    is_file: bool = True
    sure: bool = True
    """False when the lines may be another file's."""
    gap: str | None = None
    """Why lines may be missing that the sieves would have let through, as a clause."""
    sieves: list[Search] = field(default_factory=list)

    @property
    def owner(self) -> Owner:
        if not self.sure:
            return "unknown"
        owner = owner_of(self.described)
        return "unknown" if is_outside(self.path) and owner != "dependency" else owner

    @property
    def described(self) -> str:
        """A file of the module whose packages it lists."""
        if not self.is_file:
            return f"{self.path}/manifest"
        return re.sub(r"vendor/modules\.txt$", "go.mod", self.path)

    @property
    def at_the_top(self) -> bool:
        """It describes the product as a whole, and not a part, a fixture or another checkout."""
        return self.sure and "/" not in self.described.removeprefix("./")

    @property
    def whole(self) -> bool:
        return not (self.gap or self.sieves)

    def runs(self) -> list[list[Line]]:
        """Its lines, in groups that stand together in the file."""
        runs: list[list[Line]] = []
        for line in self.lines:
            if not (runs and line.follows):
                runs.append([])
            runs[-1].append(line)
        return runs

    def installed(
        self,
        line: Line,
        package: Package,
        version: str | None,
        *,
        ships: bool | None = True,
        copies: tuple[str, ...] = (),
    ) -> Installed:
        """`copies` has each way in which a line could name another copy. Empty if none would."""
        would_show = all(sieve.finds(each) for sieve in self.sieves for each in copies)
        if self.owner != "product":
            ships = False if self.owner == "test" else None
        return Installed(
            quote=line.printed,
            path=self.path if self.is_file and self.sure else None,
            line=line.number if self.sure else None,
            package=package,
            version=None if line.clipped else version,
            ships=ships,
            every_copy=bool(copies) and would_show and self.at_the_top and not self.gap,
        )

    def inventory(self, ecosystem: str) -> list[Inventory]:
        """Nothing unless all of the product's list was shown."""
        if not (self.whole and self.at_the_top and self.lines):
            return []
        quote = self.lines[0].printed
        if not self.is_file:
            return [Inventory(quote=quote, ecosystem=ecosystem)]
        gap = f"{self.path} may be out of date, and omits what it does not pin"
        return [Inventory(quote=quote, path=self.path, ecosystem=ecosystem, gap=gap)]


def within(checkout: str | None, path: str) -> str:
    """The path from the product's root, if it lies under it."""
    if checkout and f"{path}/".startswith(root := f"{checkout.rstrip('/')}/") and root != "/":
        return path[len(root) :] or "."
    return path


def is_outside(path: str) -> bool:
    """Whether it is unlikely to lie in the product's checkout."""
    return bool(_OUTSIDE.match(path))
