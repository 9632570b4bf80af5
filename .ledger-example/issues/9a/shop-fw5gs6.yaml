id: shop-fw5gs6
title: Order email shows the wrong delivery date
status: closed
priority: 2
issue_type: bug
labels:
  - email
estimated_minutes: 60
created_at: "2026-12-25T10:53:36.600451Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.628356Z"
closed_at: "2026-12-25T10:53:36.628356Z"
close_reason: Dates now use the customer's time zone
