"""A Markdown checklist as a tree of headings, boxes and bullets, each with the text below it."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from bd.errors import InvalidDocument
from bd.formats.markdown_lines import SourceLine
from bd.formats.plans.tasks import DROPPED, Remarks, Task, leaves, status_of, walk
from bd.model.text import quoted
from bd.model.values import MAX_DEPTH

_BULLET = r"(?:[-*+•–—]|\d{1,9}[.)])"
# Any word is a mark before a task's number, as in `[SKIP] T005`.
_MARK = (
    r"[xXvVoO\u0445\u0425]|DONE|TODO|WIP|[^\w\s\]]\ufe0f?"
    r"|(?!P\]|US)[A-Za-z]{1,12}(?=\] \**(?:T\d|\d+\.))|"
)
# Also as it is mistyped: `-[ ]`, `- []`, `- [x ]` or without a bullet. `[P]` and links are none.
BOX = re.compile(
    rf"[\s>]*(?:{_BULLET}\s*)?(?:\\?\[\s*+(?P<mark>{_MARK})\s*\\?\](?![(:])"
    r"|(?P<sign>[☐☑☒]))(?P<star>\\?\*(?=\s))?\s*(?P<text>.*)"
)
_ITEM = re.compile(rf"\s*{_BULLET}\s+(?P<text>\S.*)")
_TICK = re.compile(r"^[✓✔✅]\ufe0f? ?| ?[✓✔✅]\ufe0f?$")
_RULE = re.compile(r"\s*([-*_=]\s*){3,}")
_BOLD = re.compile(r"(?<![\w/*`])\*\*(?![\s/*.])(.{1,500}?)\*\*(?![/*])")
_STATUSES = {
    **dict.fromkeys(("", "☐"), "open"),
    **dict.fromkeys("xXvV\u0445\u0425✓✔✅☑☒", "closed"),  # also as a Cyrillic keyboard types x
    **dict.fromkeys("-/", "in_progress"),
}
_WRAPPER = re.compile(r"(?i)\W*(implementation )?(tasks?|to-?dos?)( list| breakdown)?\W*")
_LONGEST_LABEL = 80
_MARGIN = 8  # the depth of a list that is not indented: below all headings and labels


@dataclass(eq=False, slots=True)
class Item:
    line: int
    kind: Literal["heading", "label", "bullet", "box"]  # a label is a bare line above a list
    text: str
    depth: int  # a heading's level, or _MARGIN and the indentation
    mark: str = ""
    is_starred: bool = False
    lines: list[str] = field(default_factory=list)
    children: list[Item] = field(default_factory=list)

    @property
    def prose(self) -> str:
        return textwrap.dedent("\n".join(self.lines)).strip()


def read(lines: list[SourceLine], remarks: Remarks, *, has_boxes: bool = True) -> Item:
    """The file as an item, whose text is its title. Without boxes, each outer bullet is one."""
    top = Item(1, "heading", "", 0)
    path = [top]
    previous = SourceLine(0, "")
    for place, line in enumerate(lines):
        if line.is_literal and BOX.match(line.text) and _ITEM.match(line.text):
            remarks.add(f"line {line.number}", "skipped a box in a code block or a comment")
        if not line.is_literal and line.text.startswith(("<<<<<<< ", ">>>>>>> ")):
            raise InvalidDocument(
                "the file has a conflict marker", "Finish the merge first.", line=line.number
            )
        item = _item(line, has_boxes) or _label(lines, place, path[-1], has_boxes)
        if item and not (item.kind == "bullet" and _is_in_box(item, path)):
            while path[-1].depth >= item.depth:
                path.pop()
            path[-1].children.append(item)
            path.append(item)
            if len(path) > MAX_DEPTH:
                raise InvalidDocument(
                    "the list is nested too deeply", "Flatten it.", line=item.line
                )
        elif line.is_literal or not _RULE.fullmatch(line.text):
            _add_text(line, previous, path, is_bullet=item is not None)
        previous = line
    _fold_prose(top)
    is_titled = [(it.kind, it.depth) for it in top.children] == [("heading", 1)]
    return top.children[0] if is_titled else top


def items_in(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        yield from items_in(item.children)


def without_wrappers(items: list[Item]) -> list[Item]:
    """The items, with the content of a heading such as "Tasks" in place of that heading."""
    found = []
    for item in items:
        is_wrapper = item.kind != "box" and _WRAPPER.fullmatch(item.text)
        found += without_wrappers(item.children) if is_wrapper else [item]
    return found


def task_of(item: Item, title: str, remarks: Remarks) -> Task:
    """The item's task, without its children. A title that is struck through is dropped."""
    task = Task(item.line, title.strip(" :") or item.text, is_group=item.kind != "box")
    task.fields["description"] = item.prose
    known = _STATUSES.get(item.mark) or status_of(item.mark)
    task.status = known or "open"
    if not known:
        remarks.add(task.place, f"read the unknown box {quoted(f'[{item.mark}]')} as open")
    if struck := re.fullmatch(r"~~(.*?)~~(.*)", task.title):
        task.title = (struck[1] + struck[2]).strip() or task.title
        task.status = "closed" if task.status == "closed" else DROPPED
    return task


def with_work(tasks: Iterable[Task]) -> list[Task]:
    """Without the groups that hold no task."""
    return [task for task in tasks if task.children or not task.is_group]


def numbered_sections(tasks: list[Task], remarks: Remarks) -> list[Task]:
    """Without sections such as "Before you merge", whose boxes check the plan and are no work."""
    kept = []
    for task in tasks:
        if not task.is_group or "Phase" in task.title or any(it.number for it in walk([task])):
            kept.append(task)
        else:
            for box in leaves([task]):
                remarks.add(box.place, "skipped a box in a section that has no numbered task")
    return kept


def _item(line: SourceLine, has_boxes: bool) -> Item | None:
    if line.is_literal or _RULE.fullmatch(line.text):
        return None
    if line.level:
        box = BOX.match(line.heading) if line.heading.startswith(("[", "- [")) else None
        if box and box["text"]:
            return Item(line.number, "box", _plain(box["text"]), line.level, box["mark"])
        return Item(line.number, "heading", _plain(line.heading) or "Untitled", line.level)
    text = line.text.expandtabs(4)
    depth = _MARGIN + len(text) - len(text.lstrip())
    if (box := BOX.match(text)) and box["text"].strip():
        mark = (box["sign"] or box["mark"]).rstrip("\ufe0f")
        return Item(line.number, "box", _plain(box["text"]), depth, mark, bool(box["star"]))
    if bullet := _ITEM.match(text):
        text = _plain(bullet["text"])
        if has_boxes or depth > _MARGIN + 1:
            return Item(line.number, "bullet", text, depth)
        title = _TICK.sub("", text) or text
        return Item(line.number, "box", title, depth, "x" if title != text else "")
    return None


def _label(lines: list[SourceLine], place: int, last: Item, has_boxes: bool) -> Item | None:
    """A short line at the margin that is underlined, or is directly above a list."""
    line, text = lines[place], _plain(lines[place].text)
    if line.is_literal or not re.match(r"[^\s<>|?!]", line.text) or _RULE.fullmatch(line.text):
        return None
    if len(text) > _LONGEST_LABEL or re.search(r"[.。][*_]*$|: |：.", text):
        return None
    is_marked = line.text.rstrip().endswith((":", "**"))
    if place and lines[place - 1].text.strip() and last.kind != "heading" and not is_marked:
        return None  # it goes on from an item
    for under in lines[place + 1 : place + 2]:
        if re.fullmatch(r"(={3,}|-{3,})\s*", under.text):
            return Item(line.number, "heading", text, 1 if under.text.startswith("=") else 2)
    below = (it for it in lines[place + 1 : place + 4] if it.text.strip(" \t-="))
    item = _item(next(below, SourceLine(0, "")), has_boxes)
    is_label = item and item.kind == "box" and item.depth >= _MARGIN
    return Item(line.number, "label", text.rstrip(":"), _MARGIN - 1) if is_label else None


def _is_in_box(bullet: Item, path: list[Item]) -> bool:
    return any(it.kind == "box" and (it.depth < bullet.depth or _is_flat(it)) for it in path)


def _is_flat(item: Item) -> bool:
    """Under a numbered task at the margin, people do not always indent its bullets."""
    return item.kind == "box" and item.depth == _MARGIN and bool(re.match(r"T\d|\d+\.", item.text))


def _add_text(line: SourceLine, previous: SourceLine, path: list[Item], is_bullet: bool) -> None:
    """Give a line to the item that it is indented under, or that it directly follows."""
    text = line.text.expandtabs(4).rstrip()
    goes_on = bool(previous.text.strip()) and not is_bullet
    if text and not goes_on and not (is_bullet and _is_flat(path[-1])):
        while path[-1].depth >= _MARGIN + len(text) - len(text.lstrip()):
            path.pop()
    item, start = path[-1], text.lstrip()[:1]
    is_wrapped = goes_on and not (item.lines or line.is_literal) and item.depth >= _MARGIN
    if is_wrapped and (start.islower() or start in ("(", "`")):
        item.text += f" {_plain(text)}"
    else:
        item.lines.append(text)


def _fold_prose(item: Item) -> None:
    """Turn a bullet without boxes back into text."""
    children, item.children = item.children, []
    for child in children:
        _fold_prose(child)
        if child.kind == "bullet" and not child.children:
            item.lines += [
                f"{' ' * (child.depth - _MARGIN)}- {child.text}",
                *filter(None, child.lines),
            ]
        else:
            item.children.append(child)


def _plain(text: str) -> str:
    return " ".join(_BOLD.sub(r"\1", text).split())
