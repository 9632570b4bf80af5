"""A change's pull request on the board, from its events alone."""

import re

import pytest

from bd.web import actions, timeline

STAMP = "2026-01-02T00:00:00Z"
REVIEW = "/issues/bd-x/review"


def seen(**details):
    return {"type": "pull_request", "number": 7, "state": "open", "commit": "a" * 40, **details}


def stamped(events):
    return [{"id": f"e{at}", "at": STAMP, "actor": "bot", **it} for at, it in enumerate(events)]


def land_with(clone, *events):
    """Puts bd-x in review as `bd land --pr` does, and returns its commit."""
    clone.git("switch", "-qc", "topic")
    commit = clone.commit("Do x", {"x": "x\n"})
    clone.git("switch", "-q", "main")
    landing = {"commit": commit, "branch": "topic", "actor": "bot", "pull_request": True}
    events = stamped([{"type": "land", "commit": commit}, *events])
    clone.load([{"id": "bd-x", "status": "in_review", "landing": landing, "events": events}])
    return commit


@pytest.mark.parametrize(
    ("url", "link"),
    [
        (
            'https://forge.example/7"><img/src=x>',
            '<a href="https://forge.example/7&#34;&gt;&lt;img/src=x&gt;" rel="noreferrer">'
            "Pull request #7</a>",
        ),
        ("javascript:alert(1)", "Pull request #7"),
    ],
)
def test_each_page_has_the_link_checks_and_verdicts_as_text(solo, serve, url, link):
    verdicts = {"<img src=y>\u202e": "approved it"}
    land_with(solo, seen(url=url, checks="failed", failing=["<img src=z>"], verdicts=verdicts))
    board = serve(solo)
    for path in ("/", "/issues/bd-x", REVIEW, "/needs-you"):
        page = board.request(path).text
        assert f'"pull-request">{link}: &lt;img src=z&gt; failed; &lt;img src=y&gt;' in page, path
        assert "approved it</span>" in page
        assert not re.search("<img.src=[xyz]|javascript:|\u202e", page)
        assert ("Seen at another commit" in page) == (path == REVIEW)


@pytest.mark.parametrize("events", [[seen()], []], ids=["opened", "not yet opened"])
def test_accepting_says_how_a_pull_request_is_merged(solo, events):
    form = {"id": "bd-x", "commit": land_with(solo, *events), "text": ""}
    hint = actions._accept(solo.api, form).hint
    assert ("bd forge sync --merge" in hint, "--merge-accepted" in hint) == (True, False)


def test_the_timeline_has_words_for_a_pull_request():
    told = [
        (seen(checks="pending"), "opened pull request #7: checks pending"),
        (
            seen(checks="passed", verdicts={"mira": "approved it"}),
            "looked at pull request #7: checks passed; mira approved it",
        ),
        (
            {"type": "reject", "commit": "a" * 40, "feedback": ["review 1"]},
            "passed on feedback from the pull request",
        ),
        (seen(state="closed"), "saw pull request #7 closed"),
        ({"type": "reject", "feedback": []}, "passed on the trouble with the pull request"),
        (seen(number=8), "opened pull request #8: no checks"),
        (seen(number=8, state="merged"), "saw pull request #8 merged"),
        (seen(number=["odd"], verdicts=3), "saw a pull request"),
    ]
    issue = {"created_at": STAMP, "events": stamped(event for event, _ in told)}
    assert [it["deed"] for it in timeline.of(issue, [])[1:]] == [words for _, words in told]
