import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bd.model import claims, times
from bd.model.events import Act, Identity
from bd.model.fields import UNIT, normalize, with_defaults
from bd.model.issue import edge_key
from bd.model.merge import merge_config, merge_issue
from bd.model.prose import merge_lines

STAMP = "2026-01-01T00:00:00Z"
BASE = normalize(with_defaults({"id": "bd-1", "title": "base"}, STAMP))


def version(base=BASE, **fields):
    return normalize({**base, **fields})


def merged(base, ours, theirs):
    return normalize(merge_issue(base, ours, theirs))


def act(name, minutes=0, operation=None):
    now = times.to_instant(STAMP) + minutes * times.MINUTE
    return Act(Identity(name, name, True), now, operation or name)


def claimed(base, name):
    issue = dict(base)
    claims.take(issue, act(name), times.HOUR, None)
    return normalize(issue)


def renewed(base, minutes):
    issue = dict(base)
    claims.renew(issue, act("ana", minutes))
    return normalize(issue)


def edge(target, kind="blocks"):
    return {"depends_on_id": target, "type": kind}


letters = st.sampled_from("abcd")
some = st.lists(letters, unique=True, max_size=4)
versions = st.fixed_dictionaries(
    {},
    optional={
        "title": letters,
        "status": st.sampled_from(["open", "closed", "deferred"]),
        "assignee": letters,
        "priority": st.integers(0, 2),
        "labels": some,
        "description": st.lists(letters, max_size=5).map("\n".join),
        "dependencies": some.map(
            lambda names: [edge(n, "parent-child" if n < "c" else "blocks") for n in names]
        ),
        "metadata": st.dictionaries(letters, st.sampled_from([1, True, "1", [1]]), max_size=3),
        "comments": some.map(lambda names: [{"id": name, "text": name} for name in names]),
        "unknown": letters,
    },
).map(lambda fields: version(**fields))
triples = st.tuples(versions, versions, versions)


def without_comments(issue):
    return {key: value for key, value in issue.items() if key != "comments"}


def unordered(issue):
    lists = {
        key: sorted(map(str, issue[key])) for key in ("labels", "dependencies") if key in issue
    }
    return without_comments(issue) | lists


@settings(max_examples=200)
@given(versions, versions)
def test_identity(base, changed):
    assert without_comments(merged(base, base, changed)) == without_comments(changed)
    assert unordered(merged(base, changed, base)) == unordered(changed)
    assert merged(base, changed, changed) == changed


@settings(max_examples=400)
@given(triples)
def test_no_value_is_lost(sides):
    base, ours, theirs = sides
    result = merged(*sides)
    kept = [(entry["field"], entry.get("value")) for entry in result.get("conflicts", ())]
    for side in (ours, theirs):
        for field in ("title", "priority", "unknown"):
            if side.get(field) != base.get(field):
                assert result.get(field) == side.get(field) or (field, side.get(field)) in kept
        unit, old_unit, new_unit = ({k: i[k] for k in UNIT if k in i} for i in (side, base, result))
        assert unit in (old_unit, new_unit) or ("status", unit) in kept
        for key, value in side.get("metadata", {}).items():
            if repr(value) != repr(base.get("metadata", {}).get(key)):
                assert (
                    result.get("metadata", {}).get(key) == value
                    or (f"metadata.{key}", value) in kept
                )
        new_lines = set(side.get("description", "").split()) - set(
            base.get("description", "").split()
        )
        is_kept = ("description", side.get("description")) in kept
        assert is_kept or new_lines <= set(result.get("description", "").split())
        assert set(side.get("labels", ())) - set(base.get("labels", ())) <= set(
            result.get("labels", ())
        )
        assert all(comment in result["comments"] for comment in side.get("comments", ()))
        for added in side.get("dependencies", ()):
            is_there = added in base.get("dependencies", []) + result.get("dependencies", [])
            assert is_there or ("parent", added["depends_on_id"]) in kept


@settings(max_examples=300)
@given(triples)
def test_removals_stick(sides):
    for field, identity in (("labels", str), ("dependencies", edge_key)):
        base, ours, theirs, result = (
            set(map(identity, issue.get(field, ()))) for issue in (*sides, merged(*sides))
        )
        assert not result & (base - (ours & theirs))


def test_in_a_clash_the_published_side_stands_whatever_the_clocks_say():
    result = merged(
        BASE, version(title="ours", updated_at="2030-01-01T00:00:00Z"), version(title="theirs")
    )
    assert result["title"] == "theirs"
    assert result["conflicts"] == [{"field": "title", "value": "ours"}]
    assert result["updated_at"] == "2030-01-01T00:00:00Z"


def test_two_new_parents_clash():
    ours, theirs = (version(dependencies=[edge(name, "parent-child")]) for name in "ab")
    result = merged(BASE, ours, theirs)
    assert result["dependencies"] == theirs["dependencies"]
    assert result["conflicts"] == [{"field": "parent", "value": "a"}]


def test_a_resolved_conflict_stays_resolved():
    base = version(conflicts=[{"field": "title", "value": "x"}])
    assert "conflicts" not in merged(base, BASE, version(base, priority=0))


@pytest.mark.parametrize("closed_first", [True, False])
def test_a_renewal_yields_to_its_holders_close(closed_first):
    base = claimed(BASE, "ana")
    sides = [renewed(base, 30), version(base, status="closed", claim=None)]
    result = merged(base, *(sides if closed_first else sides[::-1]))
    assert result["status"] == "closed"
    assert not result.keys() & {"claim", "conflicts"}


def test_a_published_renewal_stands_against_a_forced_close():
    base = claimed(BASE, "ana")
    forced = [*base["events"], {"id": "f", "type": "forced"}]
    result = merged(
        base, version(base, status="closed", claim=None, events=forced), renewed(base, 30)
    )
    assert result["claim"] == renewed(base, 30)["claim"]
    assert result["conflicts"][0]["value"]["status"] == "closed"


def test_of_two_renewals_the_longer_stands():
    base = claimed(BASE, "ana")
    assert merged(base, renewed(base, 40), renewed(base, 10)) == renewed(base, 40)


def test_an_unpublished_claim_loses_on_the_record():
    result = merged(BASE, claimed(BASE, "bob"), claimed(BASE, "ana"))
    assert (result["assignee"], result["claim"]["actor"]) == ("ana", "ana")
    assert claims.lost_in_merge(result, "bob")
    assert not claims.lost_in_merge(result, "ana")


def test_a_token_is_never_used_twice():
    result = merged(BASE, claimed(BASE, "bob"), version(claim_token=1))
    assert result["claim"]["token"] == result["claim_token"] == 2


def test_of_two_prefixes_the_other_stays_valid():
    result = merge_config(
        {}, {"format": 1, "prefix": "b", "x": 1}, {"format": 1, "prefix": "a", "x": 2}
    )
    assert (result["prefix"], result["other_prefixes"], result["x"]) == ("a", ["b"], 2)
    assert result["conflicts"] == [{"field": "x", "value": 1}]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC"),
        ("a", "a\nours", "a\ntheirs", "a\ntheirs\nours"),
        ("a\n", "a\nours\n", "a\ntheirs\n", "a\ntheirs\nours\n"),
        ("", "ours", "theirs", "theirs\nours"),
        ("a", "a\nb", "a\nb\nc", "a\nb\nc"),
        ("a\nb", "x\nb", "y\nb", None),
        ("a\nb", "a\nx\nb", "a\ny\nb", None),
        ("a\nb\nc", "a\nc", "a\nB\nc", None),
    ],
)
def test_prose(base, ours, theirs, expected):
    assert merge_lines(base, ours, theirs) == expected
