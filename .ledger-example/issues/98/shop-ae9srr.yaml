id: shop-ae9srr
title: Ship discount codes to all customers
status: open
priority: 1
issue_type: task
labels:
  - release
estimated_minutes: 60
description: |-
  1. Turn on the `discounts` flag for staff.
  2. Place one order with each kind of code.
  3. Turn it on for everyone, and tell support.
dependencies:
  - depends_on_id: shop-b3nr24
    type: parent-child
    created_at: "2026-12-25T10:18:51.369262Z"
    created_by: Mira
  - depends_on_id: shop-n2n4uy
    type: blocks
    created_at: "2026-12-25T10:18:51.369262Z"
    created_by: Mira
  - depends_on_id: shop-p25uss
    type: blocks
    created_at: "2026-12-25T10:18:51.369262Z"
    created_by: Mira
created_at: "2026-12-25T10:18:51.369262Z"
created_by: Mira
updated_at: "2026-12-25T10:18:51.369262Z"
