"""A small plan in the format of each tool."""

import json

SPEC_KIT = """\
# Tasks: Bakery

## Format: `[ID] [P?] [Story] Description`

- [P] tasks touch different files

## Phase 1: Setup

- [X] T001 Rent the shop
- [ ] T002 [P] Buy an oven
- [ ] T003 [P] Buy flour
- [ ] T004 Light the oven

## Phase 2: User Story 1 - Bread (Priority: P1) 🎯

**Goal**: A loaf by noon

### Tests

- [ ] T005 [US1] Taste the dough

### Implementation

- [ ] T006 [US1] Bake the bread

## Phase 3: User Story 2 - Café (Priority: P2)

- [ ] T007 [US2] Brew the coffee

## Phase 4: User Story 3 - Sandwiches (Priority: P7)

- [ ] T008 [US3] Slice and fill

## Phase 5: Polish

- [ ] T009 Sweep the floor

## Dependencies

- **User Story 2**: No dependencies on other stories - may share a counter with US1
- **User Story 3**: Can start after Setup - Depends on US1 (it needs bread)

## Notes

```text
- [ ] T999 An example
```
"""
KIRO = """\
# Implementation Plan

## Tasks

- [x] 1. Rent the shop
  - _Requirements: 1.1, 2.3_

- [ ] 2. Fit the café
- [ ] 2.1 Buy an oven
  - Gas, not electric

  - _Requirements: 3.1_
  - [ ]* 2.2 Test the oven
  - [ ] 2.3 Light the oven

- [ ] 3. Open the doors

## Notes

- Starred tasks are optional
"""
TODO = """\
# TODO

Call the landlord first.

### Todo

- [ ] Paint the café ~3d #bug @mira 2027-03-20
  - [x] Buy paint
  - [ ] Buy brushes
- [ ] Order **two** chairs and
a table

### In Progress

- [ ] Hang the sign

### Garden

- [v] Mow the lawn
- [ ] Plant herbs
"""


def _task(number, title, status="pending", needs=(), **more):
    return {"id": number, "title": title, "status": status, "dependencies": list(needs), **more}


TASK_MASTER = json.dumps(
    {
        "master": {
            "tasks": [
                _task(1, "Rent the shop", "done", subtasks=[_task(1, "Read the lease")]),
                _task(
                    "2",
                    "Fit the café",
                    needs=[1],
                    priority="high",
                    details="Gas",
                    testStrategy="It is warm",
                    subtasks=[_task(1, "Buy an oven"), _task(2, "Light the oven", needs=[1])],
                ),
                _task(3, "Open the doors", needs=["2", 9]),
                _task(4, "Sell online", "cancelled"),
                _task(5, "Pack parcels", needs=[4]),
            ]
        },
        "garden": {"tasks": [_task(1, "Plant herbs", priority="low")]},
    },
    indent=2,
    ensure_ascii=False,
)
RALPH = json.dumps(
    {
        "project": "Bakery",
        "branchName": "ralph/shop",
        "userStories": [
            {"id": "US-1", "title": "Open the doors", "priority": 12, "passes": False},
            {"id": "US-2", "title": "Rent the shop", "priority": 1, "passes": True},
            {
                "id": "US-3",
                "title": "Fit the café",
                "acceptanceCriteria": ["It is warm", "It is clean"],
                "priority": 7,
                "passes": False,
            },
        ],
    },
    indent=2,
    ensure_ascii=False,
)


def _backlog_task(number, title, status, more="", body=""):
    return f"---\nid: SHOP-{number}\ntitle: {title}\nstatus: {status}\n{more}---\n{body}"


BACKLOG = {
    "config.yml": "statuses: [Offen, Fertig]\n",
    "completed/shop-1 - Rent.md": _backlog_task(1, "Rent the shop", "Fertig"),
    "tasks/shop-2 - Fit.md": _backlog_task(2, "Fit the café", "Offen", "priority: High\n"),
    "tasks/shop-2.1 - Oven.md": _backlog_task(
        "2.1",
        "Buy an oven",
        "To Do",
        "assignee:\n  - @mira\nparent_task_id: task-2\ndependencies: [task-1]\n"
        "created_date: '2026-03-01 09:30'\n",
        "## Description\n\nGas\n\n## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It is warm\n"
        "<!-- AC:END -->\n",
    ),
    "tasks/shop-3 - Open.md": _backlog_task(
        3, "Open the doors", "To do", "dependencies: [SHOP-2]\n"
    ),
    "tasks/notes.md": "No front matter\n",
    "drafts/shop-4 - Cake.md": _backlog_task(4, "Sell cake", "To Do"),
    "archive/tasks/shop-3 - Online.md": _backlog_task(3, "Sell online", "To Do"),
}
FILES = {
    "spec-kit": SPEC_KIT,
    "kiro": KIRO,
    "checklist": TODO,
    "task-master": TASK_MASTER,
    "ralph": RALPH,
}
