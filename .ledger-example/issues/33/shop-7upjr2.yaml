id: shop-7upjr2
title: Load-test the catalogue before the sale
status: open
priority: 2
issue_type: task
labels:
  - performance
estimated_minutes: 120
description: |-
  Replay last spring's busiest hour at three times its rate.
dependencies:
  - depends_on_id: shop-agu9xa
    type: parent-child
    created_at: "2026-12-25T10:53:36.470895Z"
    created_by: Mira
  - depends_on_id: shop-uq6pq7
    type: blocks
    created_at: "2026-12-25T10:53:36.470895Z"
    created_by: Mira
  - depends_on_id: shop-9d4enf
    type: blocks
    created_at: "2026-12-25T10:53:36.470895Z"
    created_by: Mira
created_at: "2026-12-25T10:53:36.470895Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.470895Z"
