"""Two repositories, each with a pool."""

from support.world import finish, git, until


def test_the_frontends_issue_starts_only_after_the_apis_is_merged(pools, ana, world):
    api = world.neighbour("api")
    api.api.create("Build the endpoint", issue_id="api-one")
    api.api.sync()
    ana.add("page", "logo")
    ana.bd("peer", "add", "api", "../api.git")
    ana.bd("dep", "add", "page", "api-one")
    ana.api.sync()
    pools.agent(f"""
        [ $name != api-one ] || await go
        [ $name != page ] || git -C {world.root}/api.git cat-file -e main:api-one || exit 1
        commit
    """)
    options = ("--jobs", 2, "--merge")
    runners = [
        pools.start(world.clone("web"), *options, "--watch", "--max-issues", 2),
        pools.start(world.clone("backend", url=world.root / "api.git"), *options),
    ]
    until(lambda: "Do logo" in git(world.remote, "log", "main") and "api-one" in pools.runs())
    assert "page" not in pools.runs()
    pools.signal("go")
    assert [finish(runner).code for runner in runners] == [0, 0]
    assert pools.runs().count("page") == 1
    assert "Do page" in git(world.remote, "log", "main")
