import pytest

from bd import BdError, Filter
from bd.model import views
from bd.model.filters import FLAGS


def test_every_flag_is_a_filter():
    assert FLAGS.keys() <= set(Filter._fields)


def test_a_view_is_read_as_the_command_line_would_be():
    text = "-u -p0,1 --type=bug -l a,b -l 'c d' --metadata 'team=x,y' --due-before +3d"
    assert views.read(text) == Filter(
        unassigned=True,
        priority=["0", "1"],
        types=["bug"],
        labels=["a", "b", "c d"],
        metadata=["team=x,y"],
        due_before="+3d",
    )


@pytest.mark.parametrize(
    "text",
    [
        *("", "bug", "--type", "--label ''", "--unassigned=false", "--title 'open", "-u " * 999),
        *("--view other", "--exec ./run", "-C /tmp", "--actor boss", "--limit 1", "-u; rm x"),
    ],
    ids=lambda text: text[:20],
)
def test_a_view_holds_filters_and_nothing_else(text):
    with pytest.raises(BdError) as refusal:
        views.read(text)
    assert refusal.value.hint
