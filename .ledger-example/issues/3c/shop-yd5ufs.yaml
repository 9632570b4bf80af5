id: shop-yd5ufs
title: Index products by category and price
status: open
priority: 2
issue_type: task
labels:
  - database
  - performance
estimated_minutes: 45
description: |-
  Filtering a category by price scans the whole `products` table.
dependencies:
  - depends_on_id: shop-agu9xa
    type: parent-child
    created_at: "2026-12-25T10:53:36.426156Z"
    created_by: Mira
created_at: "2026-12-25T10:53:36.426156Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.426156Z"
