id: shop-uq6pq7
title: Cache category pages for a minute
status: open
priority: 2
issue_type: task
labels:
  - api
  - performance
estimated_minutes: 120
description: |-
  Drop a page from the cache when one of its products changes.
dependencies:
  - depends_on_id: shop-agu9xa
    type: parent-child
    created_at: "2026-12-25T10:53:36.449066Z"
    created_by: Mira
  - depends_on_id: shop-yd5ufs
    type: blocks
    created_at: "2026-12-25T10:53:36.449066Z"
    created_by: Mira
created_at: "2026-12-25T10:53:36.449066Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.449066Z"
