import json

import pytest

from bd.errors import InvalidDocument
from bd.formats import markdown_lines, plan_file

MARKDOWN = """\
# Spring work

## Dig the bed, then rake
Tools: a spade

Start by the wall.

### Priority
P1

### Labels
garden, heavy outdoor

### Steps
```sh
## not an issue
```

### Acceptance Criteria
- No stones

## Sow the beans ##

### Type
chore

### Due
25 Mar 2027

### Dependencies
- Dig the bed, then rake
- bd-a, related:bd-b

---
"""


def read_plan(data):
    return plan_file.read_plan(plan_file.PlanText(data))


def test_a_markdown_plan():
    dig, sow = read_plan(MARKDOWN)
    assert dig.fields == {
        "title": "Dig the bed, then rake",
        "description": "Tools: a spade\n\nStart by the wall.\n\n"
        "### Steps\n\n```sh\n## not an issue\n```",
        "priority": "P1",
        "labels": ["garden", "heavy", "outdoor"],
        "acceptance_criteria": "- No stones",
    }
    assert sow.fields == {"title": "Sow the beans", "issue_type": "chore", "due_at": "25 Mar 2027"}
    assert (sow.blocked_by, sow.deps) == (["Dig the bed, then rake"], ["bd-a", "related:bd-b"])


@pytest.mark.parametrize(
    "data",
    [
        MARKDOWN.replace("\n", "\r\n").encode("utf-8-sig"),
        MARKDOWN.encode("utf-16"),
        MARKDOWN.replace("## Dig the", "##\xa0Dig\xa0the").encode(),
        f"---\ntitle: Spring\n---\n{MARKDOWN}".encode(),
        f"```markdown\n{MARKDOWN}```\n".encode(),
    ],
    ids=["windows", "utf-16", "no-break spaces", "front matter", "from a chat"],
)
def test_markdown_as_editors_save_it(data):
    assert read_plan(data) == read_plan(MARKDOWN)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Labels\n`api`\n\n# Phase 2", {"labels": ["api"], "description": "# Phase 2"}),
        ("Assignee\nbob\n\n---\nHe knows", {"assignee": "bob", "description": "He knows"}),
        ("Scope\n- `src/a/**`\n- docs", {"scope": ["src/a/**", "docs"]}),
        ("Scope\nOnly the bed", {"description": "### Scope\n\nOnly the bed"}),
    ],
)
def test_prose_is_not_taken_for_a_value(text, fields):
    assert read_plan(f"## Dig\n### {text}\n")[0].fields == {"title": "Dig", **fields}


@pytest.mark.parametrize(
    "block",
    ["~~~\n## a\n```\n~~~", "````\n```\n## a\n```\n````", "```\n```", "Code:\n\n    ```\n    ## a"],
)
def test_a_code_block_is_text(block):
    dig, sow = read_plan(f"## Dig\n{block}\n## Sow *now*")
    assert (dig.fields["description"], sow.name) == (block, "Sow *now*")


def test_json_may_escape_an_emoji():
    assert read_plan(json.dumps({"title": "Ship 🚀"}))[0].name == "Ship 🚀"


def test_a_yaml_comment_is_no_heading():
    plan = read_plan("## The plan\npriority: 1\ntitle: Beds\nnotes: |\n  ## Why\nchildren: [Dig]\n")
    assert [entry.name for entry in plan] == ["Beds", "Dig"]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("## Dig\n### Priority\n1\n### Priority\n2\n", "repeated", 4),
        ("## Dig\n```\n## Sow\n", "never closed", 2),
        ("## Dig\n```\n## Sow", "never closed", 2),
        ("## Dig\n<!--\n## Sow", "never closed", 2),
        ("title: Dig\nepic: bd-a1\n", "give title", None),
    ],
)
def test_an_unclear_plan_is_refused(text, cause, line):
    with pytest.raises(InvalidDocument, match=cause) as refusal:
        read_plan(text)
    assert refusal.value.line == line


def test_create_makes_the_issues_and_edges_of_a_markdown_plan(solo):
    solo.add("a", "b")
    (solo.path / "plan.md").write_text(MARKDOWN.replace("Dig the", "Dig: the"))
    dig, sow = solo.json("create", "-f", "plan.md")
    assert (dig["priority"], sow["due_at"]) == (1, "2027-03-25T00:00:00Z")
    assert set(solo.api.get(sow["id"])["blocked_by"]) == {dig["id"], "bd-a"}


def test_create_parses_a_markdown_plan_once(solo, monkeypatch):
    parsed, read = [], markdown_lines.read
    monkeypatch.setattr(markdown_lines, "read", lambda text: parsed.append(text) or read(text))
    assert len(solo.api.create_plan("## Dig\n## Sow {{var.seed}}", variables={"seed": "rye"})) == 2
    assert len(parsed) == 1
