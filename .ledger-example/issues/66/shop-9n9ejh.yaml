id: shop-9n9ejh
title: Upgrade PostgreSQL to 17
status: open
priority: 3
issue_type: chore
labels:
  - database
estimated_minutes: 180
description: |-
  Rehearse with `pg_upgrade --link` on staging first.
created_at: "2026-12-25T10:18:52.888190Z"
created_by: Mira
updated_at: "2026-12-25T10:18:52.888190Z"
