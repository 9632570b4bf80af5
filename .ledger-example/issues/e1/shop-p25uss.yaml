id: shop-p25uss
title: Add the code field to the checkout page
status: open
priority: 2
issue_type: task
labels:
  - frontend
estimated_minutes: 150
description: |-
  A field under the order summary, folded until *Have a code?* is pressed. Show the saving as a line of its own.
dependencies:
  - depends_on_id: shop-b3nr24
    type: parent-child
    created_at: "2026-12-25T10:18:51.147286Z"
    created_by: Mira
  - depends_on_id: shop-hcqns5
    type: blocks
    created_at: "2026-12-25T10:18:51.147286Z"
    created_by: Mira
created_at: "2026-12-25T10:18:51.147286Z"
created_by: Mira
updated_at: "2026-12-25T10:18:51.147286Z"
