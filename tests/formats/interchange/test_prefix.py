import json

import pytest

from bd.formats.interchange import prefix


@pytest.mark.parametrize(
    ("oldest_first", "expected"),
    [
        ("mill-a1 mill-new-wheel-x2.1 mill-new-wheel-x2.2 mill-new-wheel-x2.3", "mill"),
        ("old-1 old-2 old-3 old-4 old-5 old-6 mill-a1 mill-b2", "mill"),
        ("mill-1 mill-2 mill-3 mill-4 test-1", "mill"),
        ("wind-mill-1 wind-mill-2", "wind-mill"),
        ("", None),
    ],
)
def test_the_prefix_of_the_latest_issues(oldest_first, expected):
    rows = [
        json.dumps({"id": name, "created_at": f"2025-01-{day:02}"}).encode()
        for day, name in enumerate(oldest_first.split(), 1)
    ]
    assert prefix.usual(sorted(rows)) == expected


def test_the_prefix_in_beads_settings():
    assert (
        prefix.configured(b'# issue-prefix: "no"\r\nissue-prefix: "wind-mill-"\r\n') == "wind-mill"
    )
    assert prefix.configured(b'# issue-prefix: "no"\nissue-prefix: ""\n') is None
