"""Which task of a plan is which issue of its last import, after renumbering and rewording.

Each step pairs what the steps before it left:

1. the same number, where the tool never renumbers;
2. the same title, if no other task has it;
3. parents whose children are paired;
4. the same title under the same parent, in order;
5. the same description, or a similar title;
6. the same number under the same parent, if the issue has not been worked on here.

No step gives a finished or begun issue to a task that has other words and is still to do. The next
task of its kind looks just like a rewording, and would then never be offered.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from bd.model import likeness
from bd.model.text import folded

_MOST_COMPARED = 50  # titles for each word, so that a plan of look-alikes is not quadratic
_TELLING_LENGTH = 60  # a shorter description, such as "Requirements: 1.1", identifies nothing
_LEAST_WITH_NUMBER = 0.3  # of the words of two titles with one number, the share that both have

K = TypeVar("K")


@dataclass(eq=False, slots=True)
class Listing:
    """A task, as the plan has it now or had it then."""

    title: str
    number: str
    description: str
    is_closed: bool
    is_group: bool
    parent: Listing | None = None
    is_worked_on: bool = False
    is_epic: bool = False
    # Of an issue that is finished or begun: its titles in the plan and in the ledger.
    settled_titles: tuple[str, ...] = ()


def match(
    new: list[Listing], old: list[Listing], *, has_lasting_numbers: bool
) -> dict[Listing, Listing]:
    """The old listing of each new one that has any. Both lists have parents first."""
    pairs = _Pairs(new, old)
    if has_lasting_numbers:
        pairs.by(lambda it: (it.number, title_key(it.title)))
        pairs.by(lambda it: it.number)
    pairs.by(lambda it: title_key(it.title))
    pairs.by_children()
    pairs.under_parents(lambda it: (title_key(it.title), it.description))
    pairs.by(lambda it: it.description if len(it.description) >= _TELLING_LENGTH else "")
    pairs.by_likeness()
    pairs.by_children()
    pairs.under_parents(lambda it: (title_key(it.title), it.number))
    pairs.under_parents(lambda it: title_key(it.title), is_strict=False)
    pairs.by(lambda it: title_key(it.title))
    if 2 * len(pairs.found) >= len(old):  # a plan that was written anew uses the numbers again
        pairs.under_parents(lambda it: "" if it.is_worked_on or it.is_closed else it.number)
    return pairs.found


def title_key(title: str) -> str:
    return " ".join(folded(title).split())


def _would_hide_work(new: Listing, old: Listing) -> bool:
    settled = set(map(title_key, old.settled_titles))
    return bool(settled) and not new.is_closed and title_key(new.title) not in settled


class _Pairs:
    def __init__(self, new: list[Listing], old: list[Listing]) -> None:
        self.found: dict[Listing, Listing] = {}
        self._new, self._old = dict.fromkeys(new), dict.fromkeys(old)

    def by(self, key: Callable[[Listing], Hashable]) -> None:
        """Pair the listings that are alone with their key on both sides."""
        olds = _grouped(self._old, key)
        for value, news in _grouped(self._new, key).items():
            if value and len(news) == len(olds[value]) == 1:
                self._pair(news[0], olds[value][0])

    def under_parents(self, key: Callable[[Listing], Hashable], is_strict: bool = True) -> None:
        """Pair siblings with one key in their order. If strict, only as many on both sides."""
        olds = _grouped(self._old, lambda it: (it.parent, key(it)))
        for (parent, value), news in _grouped(self._new, lambda it: (it.parent, key(it))).items():
            others = olds[self.found.get(parent, parent) if parent else None, value]
            if value and (len(news) == len(others) or not is_strict):
                for new, old in zip(news, others, strict=False):
                    self._pair(new, old)

    def by_children(self) -> None:
        votes: dict[Listing | None, Counter[Listing | None]] = defaultdict(Counter)
        for new, old in self.found.items():
            votes[new.parent][old.parent] += 1
        for new in reversed(list(self._new)):
            for parent, _ in votes[new].most_common(1):
                if parent and parent in self._old and parent.is_group == new.is_group:
                    # An epic's work is in its children, so its new words hide none.
                    self._pair(new, parent, is_safe=new.is_epic)
                    if new in self.found:
                        votes[new.parent][parent.parent] += 1

    def by_likeness(self) -> None:
        for _, new, old in sorted(self._alike(), key=lambda it: -it[0]):
            if new in self._new and old in self._old:
                self._pair(new, old)

    def _alike(self) -> Iterator[tuple[float, Listing, Listing]]:
        terms = {it: likeness.terms_of(it.title) for it in (*self._new, *self._old)}
        titles = {it: title_key(it.title) for it in terms}
        holders: dict[str, list[Listing]] = defaultdict(list)
        for old in self._old:
            for term in (*terms[old], f"number {old.number}"):
                holders[term].append(old)
        for new in self._new:
            keys = (*sorted(terms[new]), f"number {new.number}")
            for old in dict.fromkeys(it for key in keys for it in holders[key][:_MOST_COMPARED]):
                if titles[old] == titles[new]:
                    continue  # their places must decide
                one, other = terms[new], terms[old]
                share = len(one & other) / (len(one | other) or 1)
                is_extended = len(one & other) == min(len(one), len(other)) > 1
                has_its_number = bool(new.number) and new.number == old.number
                if (
                    likeness.likeness(one, other)
                    or is_extended
                    or (has_its_number and share >= _LEAST_WITH_NUMBER)
                ):
                    yield share + has_its_number / 10, new, old

    def _pair(self, new: Listing, old: Listing, *, is_safe: bool = False) -> None:
        if is_safe or not _would_hide_work(new, old):
            self.found[new] = old
            del self._new[new], self._old[old]


def _grouped(listings: Iterable[Listing], key: Callable[[Listing], K]) -> dict[K, list[Listing]]:
    groups = defaultdict(list)
    for listing in listings:
        groups[key(listing)].append(listing)
    return groups
