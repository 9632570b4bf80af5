id: shop-atx6j5
title: Renew the TLS certificate automatically
status: closed
priority: 2
issue_type: chore
estimated_minutes: 30
created_at: "2026-12-25T10:53:36.552376Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.572848Z"
closed_at: "2026-12-25T10:53:36.572848Z"
close_reason: It now renews 30 days before it expires
