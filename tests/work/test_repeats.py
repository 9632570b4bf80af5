"""Telling a fix from the rejected change that it replaces."""

import pytest

from support.pools import causes, push

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("has_target_moved", [False, True])
def test_a_change_of_indentation_or_place_is_new(pools, ana, bob, has_target_moved):
    ana.api.configure("claims.max_attempts", 2)
    lines = "".join(f"{n}\n" for n in range(1, 10))
    push(bob, "Add a list", {"list": lines})
    names = ["indented", "moved", "same"]
    ana.add(*names)
    agent = r"""git reset -q --hard origin/main
    case $name$runs in
        indented2) edit='s/^5$/5\n  new/';;
        moved2) edit='s/^7$/7\nnew/';;
        *) edit='s/^5$/5\nnew/';;
    esac
    perl -pi -e "$edit" list; git commit -qam "Try $runs"
    """
    pools.run(ana, agent, "--jobs", 3)
    for name in names:
        ana.tracker(actor="mira").reject(name, "Not so")
    if has_target_moved:
        push(bob, "Meanwhile", {"list": f"0\n{lines}".replace("3", "three")})
    pools.run(ana, agent, "--jobs", 3, code=1)
    assert [ana.api.get(name)["status"] for name in names[:2]] == ["in_review"] * 2
    assert causes(ana)["same"] == "The job added nothing since its work was sent back"
