id: shop-ush2ww
title: Search fails on names with an apostrophe
status: closed
priority: 1
issue_type: bug
labels:
  - api
estimated_minutes: 45
description: |-
  Searching for `chef's knife` returns a 500.
created_at: "2026-12-25T10:18:53.116666Z"
created_by: Mira
updated_at: "2026-12-25T10:18:53.329196Z"
closed_at: "2026-12-25T10:18:53.329196Z"
close_reason: The query is now passed as a parameter
