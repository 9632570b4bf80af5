id: shop-9bg4jx
title: Link the returns policy from the footer
status: closed
priority: 3
issue_type: task
labels:
  - frontend
estimated_minutes: 15
created_at: "2026-12-25T10:18:53.555616Z"
created_by: Mira
updated_at: "2026-12-25T10:18:53.777822Z"
closed_at: "2026-12-25T10:18:53.777822Z"
close_reason: Linked from the footer and the order email
