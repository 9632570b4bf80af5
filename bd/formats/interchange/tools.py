"""The headings of CSV files: those that any file may have, and each tracker's own.

Headings and words are spelled as `vocabulary.squeezed` leaves them, and separated by spaces.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

# Each role that a column can have, with its headings. Of several in one file, the first counts.
HEADINGS = {
    "id": "issuekey key id issueid cardid taskid ticketid ticket number no",
    "title": "title summary cardname taskname issuetitle name subject task issue todo item",
    "description": "description carddescription body details desc content",
    "status": "status state listname list stage column",
    "priority": "priority prio pri urgency",
    "issue_type": "issuetype type kind workitemtype worktype tracker",
    "assignee": "assignee assignedto assigned responsible",
    "assignees": "assignees members",  # several people in one cell
    "owner": "owner",
    "labels": "labels label tags tag",
    "parent": "parentkey parent parentissue parentid epiclink parenttask",
    "blocked_by": "blockedby dependson dependencies waitsfor inwardissuelinkblocks",
    "blocks": "blocks blocking",
    "design": "design",
    "acceptance_criteria": "acceptancecriteria acceptance",
    "notes": "notes note",
    "comments": "comments comment",
    "estimated_minutes": "estimatedminutes estimateminutes",
    "estimated_hours": "estimatedhours estimatehours",
    "estimated_seconds": "",
    "due_at": "dueat duedate due dueon deadline",
    "defer_until": "deferuntil deferreduntil",
    "external_ref": "externalref url cardurl link",
    "created_at": "createdat created createddate createdon datecreated creationdate opened",
    "created_by": "createdby reporter creator author",
    "updated_at": "updatedat updated updateddate updatedon lastupdated modified lastmodified "
    "lastactivitydate changeddate",
    "started_at": "startedat started",
    "closed_at": "closedat closeddate closedon completedat completeddate resolved closed completed",
    "close_reason": "closereason resolution",
    "metadata": "metadata",  # a JSON object
    "status_category": "statuscategory",  # To Do, In Progress or Done, whatever the status
    "archived": "archived",  # a tick or a date, either of which closes the issue
    "outline": "",  # one title column for each level of a tree
    "epic": "",  # the parent of a row that names no other
    "number": "",  # a second id, by which other rows refer to this one
    "relations": "",  # links in words, as in "Blocked by #12"
}


class Tool(NamedTuple):
    name: str | None
    # A file is this tool's if it has all the headings of one of these.
    signs: tuple[str, ...] = ()
    headings: Mapping[str, str] = {}
    statuses: Mapping[str, str] = {}
    types: Mapping[str, str] = {}
    # Its users name the statuses freely, so an unknown one is open unless a date says otherwise.
    has_free_statuses: bool = False
    # A completed task stays in its section, so the date of completion outranks the status.
    completes_in_place: bool = False
    # It has no priorities and few types, so its users put them in labels.
    ranks_by_label: bool = False
    # It writes each label's colour after it, as in "Urgent (red)".
    colours_labels: bool = False


ANY_TOOL = Tool(None)
TOOLS = (
    Tool(
        "Jira",
        signs=("issuekey",),
        headings={
            "number": "issueid",
            "epic": "customfieldepiclink",
            "blocks": "outwardissuelinkblocks",
            "acceptance_criteria": "customfieldacceptancecriteria",
            "estimated_seconds": "originalestimate",
        },
    ),
    Tool(
        "GitLab",
        signs=("iid", "authorusername", "assigneeusername"),
        headings={"assignees": "assignee", "estimated_seconds": "timeestimate"},
        types={"task": "issue", "bug": "incident"},
        ranks_by_label=True,
    ),
    Tool(
        "Linear",
        signs=("team cyclenumber", "team triaged", "canceled parentissue"),
        headings={"archived": "canceled"},
        has_free_statuses=True,
    ),
    Tool(
        "Asana",
        signs=("sectioncolumn", "blockedbydependencies", "taskid completedat lastmodified"),
        headings={
            "status": "sectioncolumn",
            "description": "notes",
            "blocked_by": "blockedbydependencies",
            "blocks": "blockingdependencies",
        },
        has_free_statuses=True,
        completes_in_place=True,
    ),
    Tool(
        "Trello",
        signs=("cardid", "cardname"),
        headings={"archived": "duecomplete"},
        colours_labels=True,
    ),
    Tool(
        "Redmine",
        signs=("tracker subject", "# subject"),
        headings={"id": "#", "estimated_hours": "estimatedtime", "relations": "relatedissues"},
        statuses={"in_review": "feedback"},
    ),
    Tool(
        "Azure DevOps",
        signs=("workitemtype", "title1 title2"),
        headings={
            "outline": " ".join(f"title{level}" for level in range(1, 10)),
            "description": "reprosteps",
            "estimated_hours": "originalestimate",
            "started_at": "activateddate",
            "due_at": "targetdate",
        },
        statuses={
            "open": "approved proposed design",
            "in_progress": "committed",
            "closed": "removed inactive",
        },
        types={"story": "productbacklogitem requirement", "task": "issue"},
    ),
)
# Redmine's words for a link, and the role that each stands for.
RELATIONS = {
    "blockedby": "blocked_by",
    "follows": "blocked_by",
    "blocks": "blocks",
    "precedes": "blocks",
}
