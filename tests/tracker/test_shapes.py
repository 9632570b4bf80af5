"""What bd derives about an issue, against what a file may say under the same names."""

from bd.formats import layout
from bd.model.fields import FIELDS
from bd.tracker.shapes import DERIVED

from support.world import ids

ODD = "an unknown field"


def test_a_stored_field_cannot_pass_for_a_derived_one(solo):
    solo.add("x")
    path = layout.issue_path("bd-x")
    solo.api._write(lambda tx: tx.put(path, tx.document(path) | dict.fromkeys(DERIVED, ODD)))
    for command in ("list", "show x", "next", "close x"):
        assert ODD not in solo.bd(*command.split()).out + solo.bd("show", "x", "--json").out
    assert f'"handoff":"{ODD}"' in solo.bd("export").out


def test_every_derived_key_is_listed(solo):
    solo.add("first")
    solo.add("x", blocked_by=["first"])
    solo.add("child", parent="x")
    solo.api.claim("first")
    solo.api.release("first", note="Yours")
    solo.add("failed")
    solo.api.claim("failed", branch="work")
    solo.api.release("failed", failed=True)
    shapes = [solo.json("dispatch", "first")]
    for command in ("next", "show x child", "list", "order", "dep tree x", "stale --days 0"):
        shapes += solo.json(*command.split())
    shapes.append(solo.json("checkpoint", "first"))
    shapes += [*solo.json("escalate", "failed", "-r", "Why?"), solo.json("answer", "failed", "So")]
    assert set(ids(shapes)) == {"first", "x", "child", "failed"}
    assert {key for shape in shapes for key in shape} - FIELDS.keys() <= DERIVED
