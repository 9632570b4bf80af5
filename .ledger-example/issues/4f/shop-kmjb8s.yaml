id: shop-kmjb8s
title: Invoice rounds VAT on each line, not on the total
status: open
priority: 2
issue_type: bug
labels:
  - billing
estimated_minutes: 60
description: |-
  Order 10482 was charged 59.97, but its invoice says 59.98. Round once, on the total, as the payment does.
created_at: "2026-12-25T10:18:52.260616Z"
created_by: Mira
updated_at: "2026-12-25T10:18:52.448495Z"
comments:
  - id: b3656ad4719e851f
    author: Priya
    created_at: "2026-12-25T10:18:52.448495Z"
    text: Accounting asks that invoices already sent stay as they are.
