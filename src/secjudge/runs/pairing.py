"""Which subjects are the same case, when some have lost the detail that tells cases apart."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar


class Keyed(Protocol):
    case: str
    loose_case: str | None
    """None when `case` is already the coarse key."""


K = TypeVar("K", bound=Keyed)


class Grouped(NamedTuple, Generic[K]):
    cases: dict[str, list[K]]
    unplaced: list[K]
    """They could each be one of several cases, so they are in none."""
    maybe_present: set[str]
    """Absent cases that `unplaced` is numerous enough to account for."""


def group_by_case(subjects: Sequence[K], others: Sequence[Keyed] = ()) -> Grouped[K]:
    """A subject with only a coarse key joins the one case, here or in `others`, that it can be."""
    fitting: dict[str, set[str]] = defaultdict(set)
    everyone: list[Keyed] = [*subjects, *others]
    for each in everyone:
        if each.loose_case is not None:
            fitting[each.loose_case].add(each.case)
    cases: dict[str, list[K]] = defaultdict(list)
    coarse: dict[str, list[K]] = defaultdict(list)
    for subject in subjects:
        is_coarse = subject.loose_case is None and subject.case in fitting
        (coarse if is_coarse else cases)[subject.case].append(subject)
    unplaced, maybe_present = [], set()
    for key, waiting in coarse.items():
        absent = {case for case in fitting[key] if case not in cases}
        if len(choices := absent or fitting[key]) == 1:
            cases[min(choices)] += waiting
        else:
            unplaced += waiting
            maybe_present |= absent if len(waiting) >= len(absent) else set()
    return Grouped(dict(cases), unplaced, maybe_present)
