import pytest

from bd.model import reverts
from bd.model.commit_messages import Commit


def history(*messages):
    """Oldest first. The SHA of each is its place, as one digit forty times."""
    return [Commit(str(at) * 40, [], "ana", at, text) for at, text in enumerate(messages)][::-1]


def revert(subject, place, verb="Revert"):
    return f'{verb} "{subject}"\n\nThis reverts commit {str(place) * 40}.'


@pytest.mark.parametrize(
    ("messages", "undone"),
    [
        (["Fix", "Fix", revert("Fix", 0)], "0"),
        (["Fix", "Fix", revert("Fix", "f")], "1"),  # a rebase has outdated the SHA
        (["Fix", revert("Fix", "f"), "Fix"], "0"),
        (["Fix", revert("Fix", 0), revert("Fix", 1, "Reapply")], "1"),
        (["Fix", revert("Fix", "e"), revert("Fix", "f", "Reapply")], "1"),
        (["Fix (#1)", 'Revert "Fix" (#2)\n\nReverts shop/shop#1'], "0"),
        (["Fix", "Revert to the old Fix"], ""),
    ],
)
def test_what_is_undone(messages, undone):
    found = reverts.undone(history(*messages), lambda *_: ())
    assert "".join(sorted(sha[0] for sha in found)) == undone


def test_a_squash_links_only_what_was_not_reverted_inside_it():
    parts = ["Try (bd-a)", revert("Try (bd-a)", "f"), "Fix\n\nCloses: bd-b"]
    [squash] = history("Work (#1)\n\n" + "\n\n".join(f"* {part}" for part in parts))
    assert {key for key in reverts.standing_links(squash) if "-" in key} == {"bd-b"}
