id: shop-zxxnd8
title: Retry failed payment webhooks
status: open
priority: 2
issue_type: feature
labels:
  - billing
estimated_minutes: 150
description: |-
  Retry with back-off for a day, and keep the handler safe to run twice.
created_at: "2026-12-25T10:53:36.516974Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.516974Z"
