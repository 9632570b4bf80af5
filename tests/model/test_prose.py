"""Merging one text by lines."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bd.model.prose import merge_lines

# Lines that two independent additions to a Markdown text often share.
LINES = st.sampled_from(
    ["", "```", "```sh", "| a | b |", "|---|---|", "- [ ] test", "## Notes", "---", "one", "two"]
)
TEXTS = st.lists(LINES, min_size=1, max_size=8).filter(lambda lines: lines[-1])


@given(TEXTS, TEXTS, TEXTS)
def test_each_addition_to_the_end_arrives_whole(base, ours, theirs):
    merged = merge_lines(*("\n".join(base + added) for added in ([], ours, theirs)))
    shorter, longer = sorted((ours, theirs), key=len)
    added = longer if longer[: len(shorter)] == shorter else theirs + ours
    assert merged == "\n".join(base + added)


@given(TEXTS, TEXTS)
def test_an_edit_by_one_side_alone_is_the_result(base, edited):
    base, edited = "\n".join(base), "\n".join(edited)
    assert merge_lines(base, edited, base) == merge_lines(base, base, edited) == edited


@pytest.mark.parametrize("opening", ["```sh", "| test | result |\n|---|---|", "\n## Findings"])
def test_two_additions_that_begin_alike_both_keep_their_beginning(opening):
    ours, theirs = f"{opening}\nours", f"{opening}\ntheirs"
    assert merge_lines("Log", f"Log\n{ours}", f"Log\n{theirs}") == f"Log\n{theirs}\n{ours}"


def test_edits_of_different_lines_combine_and_edits_of_one_line_do_not():
    assert merge_lines("a\nb\nc", "A\nb\nc", "a\nb\nC") == "A\nb\nC"
    assert merge_lines("a\nb\nc", "a\nB\nc", "a\nx\nc") is None


def test_an_addition_stays_whole_when_its_author_also_edits_a_line_that_it_repeats():
    base, ticked = "## Run 1\n- [ ] test\n- [ ] docs", "## Run 1\n- [x] test\n- [ ] docs"
    run, table = "\n\n## Run 2\n- [ ] test\n- [ ] docs\n- [ ] tag", "\n\n| a | b |\n|---|---|"
    assert merge_lines(base, ticked + run, base + table) == ticked + run + table
    assert merge_lines(base, base + table, ticked + run) == ticked + run + table


def test_additions_clash_if_either_order_could_split_one():
    assert merge_lines("a\nb\nc", "a\nx\nb\nc\nours", "a\nb\ny\nc\ntheirs") is None


def test_a_tick_never_lands_in_the_other_sides_copy_of_a_checklist():
    base = "## Run 1\n- [ ] test\n- [ ] docs"
    ticked = "## Run 1\n- [ ] test\n- [x] docs"
    repeated = "## Run 1\n- [x] test\n- [ ] docs\n\n## Run 2\n- [ ] test\n- [ ] docs"
    assert merge_lines(base, ticked, repeated) is None
    assert merge_lines(base, repeated, ticked) is None
