"""`#12`, for an issue that was imported from GitHub."""

import json

import pytest

from bd.model.commit_messages import citations


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Mend the cart\n\nFixes #12", "closes"),
        ("Mend the cart (resolves: #12).", "closes"),
        ("Mend the cart\n\nRefs: #12", "refs"),
        ("Our #12 priority (#12)", None),
        ("Fixes other/repo#12", None),
        ("Fix #12ab34 as the colour, and prefixes #12", None),
        ("Fix #12.5", None),
        ('Revert "Fixes #12"', None),
        ("fixup! Fixes #12", None),
    ],
)
def test_only_a_keyword_makes_a_number_a_link(message, kind):
    assert citations(message).get("#12") == kind


@pytest.fixture
def shop(world, ana):
    """A clone of github.com/acme/shop, as its remote says, with issues from there and elsewhere."""
    ana.git("config", f"url.{world.remote}.insteadOf", "git@github.com:Acme/shop.git")
    ana.git("remote", "set-url", "origin", "git@github.com:Acme/shop.git")
    rows = [
        {"number": number, "title": f"{name} {number}", "state": "OPEN"}
        | {"url": f"https://github.com/acme/{name}/issues/{number}"}
        for name, number in (("shop", 12), ("blog", 12), ("blog", 13))
    ]
    ana.api.import_data(json.dumps(rows).encode())
    ana.api.sync()
    return ana


def test_a_number_finds_links_and_closes_the_issue_of_this_repository(shop):
    assert shop.json("show", "#12")[0]["title"] == "shop 12"
    shop.bd("show", "#13", code=1)
    shop.api.configure("links.require", True)
    assert shop.api.check_message("Fixes #12") == []
    assert [it["code"] for it in shop.api.check_message("Fixes #13")] == ["unlinked"]
    sha = shop.commit("Mend the cart\n\nFixes #12, and fixes #13", {"cart": "mended"})
    shop.git("push", "-q")
    assert [it["title"] for it in shop.json("sync")["closed"]] == ["shop 12"]
    assert [it["commit"] for it in shop.json("commits", "#12")] == [sha]
    assert "shop 12" in shop.bd("changelog").out
    shop.git("revert", "--no-edit", sha)
    shop.git("push", "-q")
    shop.bd("sync")
    assert shop.api.get("#12")["status"] == "open"


def test_a_number_means_nothing_where_the_code_is_in_another_repository(shop):
    shop.git("remote", "rename", "origin", "issues")
    shop.git("remote", "add", "origin", "git@github.com:acme/other.git")
    assert shop.json("show", "#12")[0]["title"] == "shop 12"  # as in a fork, with its upstream
    shop.git("update-ref", "-d", "refs/remotes/issues/main")
    shop.bd("show", "#12", code=1)
