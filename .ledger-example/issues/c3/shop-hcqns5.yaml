id: shop-hcqns5
title: Add the discount tables to the schema
status: open
priority: 1
issue_type: task
labels:
  - database
estimated_minutes: 90
description: |-
  Two tables, in one reversible migration:

  | Table | Columns |
  |---|---|
  | `discounts` | `code`, `kind`, `amount`, `ends_at`, `max_uses` |
  | `redemptions` | `discount_id`, `order_id`, `amount` |

  Store amounts in cents. Codes are unique without regard to case.
acceptance_criteria: |-
  The migration runs up and down on a copy of production.
dependencies:
  - depends_on_id: shop-b3nr24
    type: parent-child
    created_at: "2026-12-25T10:18:50.716788Z"
    created_by: Mira
created_at: "2026-12-25T10:18:50.716788Z"
created_by: Mira
updated_at: "2026-12-25T10:18:50.716788Z"
