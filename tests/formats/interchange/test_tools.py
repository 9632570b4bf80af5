"""Each tracker's CSV. The headings are the trackers' own, and the rows are made up."""

import pytest

from bd.formats import interchange
from bd.model.issue import BLOCKS, PARENT, targets

GITLAB = """\
ID,IID,Title,Type,State,Labels,Author Username,Assignee,Created At (UTC),Updated At (UTC),\
Closed At (UTC),Due Date,Parent ID,Time Estimate
9001,1,Restring the lute,Issue,Open,"priority::low,type::feature",ida,"Ida Holm, Per Ek",\
2025-05-01 08:00:00,2025-05-03 08:00:00,,2025-06-01,,5400
9002,2,Buy strings,Task,Closed,,ida,,2025-05-02 08:00:00,2025-05-04 08:00:00,\
2025-05-04 07:00:00,,9001,0
9003,3,Peg slips,Incident,Open,,per,,2025-05-02 09:00:00,2025-05-02 09:00:00,,,,1d 2h
"""
JIRA = """\
Summary,Issue key,Issue id,Status,Priority,Created,Resolved,Original Estimate,Parent id,\
Custom field (Epic Link),Outward issue link (Blocks),Custom field (Acceptance Criteria),\
Status Category
Orchard,ORC-1,501,Scoping,Unsure,20/May/25 8:00 AM,,,,,,,In Progress
Prune,ORC-2,502,Parked,High,20/May/25 8:05 AM,,7200,,ORC-1,ORC-3,No dead wood,To Do
Burn twigs,ORC-3,503,Ready,Low,20/May/25 8:10 AM,21/May/25 9:00 AM,,502,ORC-1,,,Done
"""
LINEAR = """\
ID,Team,Title,Status,Estimate,Priority,Labels,Cycle Number,Created,Updated,Started,Triaged,\
Completed,Canceled,Archived,Due Date,Parent issue,Blocked by
SEA-1,Sea,Chart the bay,Sounding,3,Urgent,"maps, deep",,2025-05-01T08:00:00.000Z,\
2025-05-02T08:00:00.000Z,2025-05-02T08:00:00.000Z,,,,,,,
SEA-2,Sea,Mark the reef,Icebox,,No priority,,,2025-05-01T09:00:00.000Z,\
2025-05-01T09:00:00.000Z,,,,,,,SEA-1,"SEA-3, SEA-4"
SEA-3,Sea,Hire a diver,Not doing,,Low,,,2025-05-01T09:00:00.000Z,2025-05-09T09:00:00.000Z,,,,\
Mon May 05 2025 10:00:00 GMT+0000 (GMT),2025-05-09T09:00:00.000Z,,,
SEA-4,Sea,Buy a buoy,Todo,,Low,,,2025-05-01T09:00:00.000Z,2025-05-09T09:00:00.000Z,,,,,\
2025-05-09T09:00:00.000Z,,,
"""
ASANA = """\
Task ID,Created At,Completed At,Last Modified,Name,Section/Column,Notes,Parent task,\
Blocked By (Dependencies),Blocking (Dependencies)
71,2025-05-01,,2025-05-02,"Weave, then full",Doing,Use grey wool,,,74
72,2025-05-01,2025-05-03,2025-05-03,Warp the loom,To do,,"Weave, then full",,
73,2025-05-01,,2025-05-01,Cut the cloth,Untitled section,,,"Warp the loom, 71",
74,2025-05-01,,2025-05-01,Sew the coat,,,,,
"""
TRELLO = """\
Card ID,Card Name,Labels,Members,Last Activity Date,List Name,Archived,Due Complete
6a01,Posters,"Print (sky_dark), Size (A2) (red)","ida, per",2025-05-01T08:00:00Z,Doing,false,false
6a02,Rent a barn,,per,2025-05-01T08:00:00Z,To Do,true,false
6a03,Pick a day,,,2025-05-01T08:00:00Z,To Do,false,true
"""
REDMINE = """\
#,Project,Tracker,Parent task,Status,Priority,Subject,Updated,Estimated time,% Done,Created,\
Closed,Related issues
11,Mill,Feature,,Feedback,Normal,New wheel,05/21/2025 09:00 AM,1.50,50,05/01/2025 08:00 AM,,\
"Blocked by #12, Related to #14, Precedes #13 (2 days)"
12,Mill,Bug,11,Rejected,Immediate,Leak,05/21/2025 09:00 AM,0:45,0,05/02/2025 08:00 AM,\
05/21/2025 09:00 AM,Blocks #11
13,Mill,Support,Feature #11: New wheel,New,Low,Grease,05/21/2025 09:00 AM,0.00,0,\
05/03/2025 08:00 AM,,
"""
AZURE = """\
ID,Work Item Type,Title 1,Title 2,Title 3,State,Priority,Original Estimate,Created Date
21,Epic,Apiary,,,Approved,2,,5/20/2025 8:00:00 AM
22,Product Backlog Item,,Hives,,Committed,1,,5/20/2025 8:00:00 AM
23,Task,,,Wax the frames,Removed,3,2.5,5/20/2025 8:00:00 AM
24,Issue,,Wasps,,To Do,4,,5/20/2025 8:00:00 AM
25,Epic,Shop,,,New,2,,5/20/2025 8:00:00 AM
"""


def read(text, tool):
    batch = interchange.read(text.encode(), prefix="bd")
    assert batch.tool == tool
    return batch.issues


def each(issues, field):
    if field in (PARENT, BLOCKS):
        return [" ".join(targets(issue, field)) for issue in issues]
    return [issue.get(field) for issue in issues]


def test_gitlab():
    lute, strings, _ = issues = read(GITLAB, "GitLab")
    assert (lute["created_at"], lute["updated_at"], strings["closed_at"]) == (
        *("2025-05-01T08:00:00Z", "2025-05-03T08:00:00Z", "2025-05-04T07:00:00Z"),
    )
    assert (lute["assignee"], lute["metadata"]["assignees"]) == ("Ida Holm", ["Ida Holm", "Per Ek"])
    assert each(issues, "priority") == [3, 2, 2]
    assert each(issues, "issue_type") == ["feature", "task", "bug"]
    assert each(issues, "estimated_minutes") == [90, None, 600]
    assert each(issues, PARENT) == ["", "bd-9001", ""]


def test_jira():
    orchard, prune, _ = issues = read(JIRA, "Jira")
    assert each(issues, "status") == ["in_progress", "open", "closed"]
    assert each(issues, PARENT) == ["", "ORC-1", "ORC-2"]
    assert each(issues, BLOCKS) == ["", "", "ORC-2"]
    assert (orchard["priority"], orchard["metadata"]["original_priority"]) == (2, "Unsure")
    assert prune["metadata"]["original_status"] == "Parked"
    assert (prune["estimated_minutes"], prune["acceptance_criteria"]) == (120, "No dead wood")


def test_linear():
    bay, _, diver, _ = issues = read(LINEAR, "Linear")
    assert each(issues, "status") == ["in_progress", "open", "closed", "closed"]
    assert each(issues, "close_reason") == [None, None, None, "Archived"]
    assert each(issues, "priority") == [0, 2, 3, 3]
    assert (each(issues, PARENT)[1], each(issues, BLOCKS)[1]) == ("SEA-1", "SEA-3 SEA-4")
    assert diver["closed_at"] == "2025-05-05T10:00:00Z"
    assert ("estimated_minutes" in bay, bay["metadata"]["Estimate"]) == (False, "3")  # points


def test_asana():
    issues = read(ASANA, "Asana")
    assert each(issues, "status") == ["in_progress", "closed", "open", "open"]
    assert each(issues, PARENT) == ["", "bd-71", "", ""]
    assert each(issues, BLOCKS) == ["", "", "bd-72 bd-71", "bd-71"]
    assert issues[0]["description"] == "Use grey wool"
    [both] = read("Name,Section/Column,Notes,Description\nA,,Mine,Theirs\n", "Asana")
    assert (both["notes"], both["description"]) == ("Mine", "Theirs")


def test_trello():
    posters, *_ = issues = read(TRELLO, "Trello")
    assert each(issues, "status") == ["in_progress", "closed", "closed"]
    assert each(issues, "assignee") == ["ida", "per", None]
    assert posters["labels"] == ["Print", "Size (A2)"]
    assert posters["metadata"]["assignees"] == ["ida", "per"]


def test_redmine():
    issues = read(REDMINE, "Redmine")
    assert each(issues, "id") == ["bd-11", "bd-12", "bd-13"]
    assert each(issues, "status") == ["in_review", "closed", "open"]
    assert each(issues, "estimated_minutes") == [90, 45, None]
    assert each(issues, PARENT) == ["", "bd-11", "bd-11"]
    assert each(issues, BLOCKS) == ["bd-12", "", "bd-11"]
    assert issues[1]["created_at"] == "2025-05-02T08:00:00Z"


def test_azure_devops():
    issues = read(AZURE, "Azure DevOps")
    assert each(issues, "title") == ["Apiary", "Hives", "Wax the frames", "Wasps", "Shop"]
    assert each(issues, PARENT) == ["", "bd-21", "bd-22", "bd-21", ""]
    assert each(issues, "status") == ["open", "in_progress", "closed", "open", "open"]
    assert each(issues, "issue_type") == ["epic", "story", "task", "task", "epic"]
    assert issues[2]["estimated_minutes"] == 150
    turned = read("ID,Title 2,Title 1\n1,,Apiary\n2,Hives,\n", "Azure DevOps")
    assert each(turned, PARENT) == ["", "bd-1"]


@pytest.mark.parametrize(
    "text",
    [GITLAB, JIRA, LINEAR, ASANA, TRELLO, REDMINE, AZURE],
    ids=lambda text: text[:12],
)
def test_importing_again_changes_nothing(solo, text):
    solo.api.import_data(text.encode())
    again = solo.api.import_data(text.encode())
    assert (again["ids"], again["kept"], again["dangling"]) == ([], [], [])
