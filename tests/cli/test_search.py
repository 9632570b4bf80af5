import click


def test_search_shows_the_words_that_the_title_lacks(solo, monkeypatch):
    solo.api.create("Token expiry")
    solo.api.create("Login hangs", issue_id="bd-b")
    solo.api.comment("bd-b", "It is the TOKEN refresh")
    assert [row.get("match") for row in solo.json("search", "token")] == [
        None,
        {"field": "comments", "excerpt": "It is the TOKEN refresh"},
    ]
    assert solo.bd("search", "token").out.splitlines()[2:] == [
        "    comments: It is the TOKEN refresh"
    ]
    monkeypatch.setattr("bd.cli.render.matches.paint", lambda text, _: click.style(text, bold=True))
    assert f"the {click.style('TOKEN', bold=True)} refresh" in solo.bd("search", "token").out
