id: shop-n2n4uy
title: Apply a discount code in the cart API
status: open
priority: 1
issue_type: task
labels:
  - api
estimated_minutes: 240
description: |-
  `POST /cart/discount` takes a code and returns the new totals:

  ```json
  {"subtotal": 4800, "discount": 480, "total": 4320}
  ```

  An unknown, ended or used-up code gets a 422 that says which.
dependencies:
  - depends_on_id: shop-b3nr24
    type: parent-child
    created_at: "2026-12-25T10:18:50.934226Z"
    created_by: Mira
  - depends_on_id: shop-hcqns5
    type: blocks
    created_at: "2026-12-25T10:18:50.934226Z"
    created_by: Mira
created_at: "2026-12-25T10:18:50.934226Z"
created_by: Mira
updated_at: "2026-12-25T10:18:50.934226Z"
