id: shop-pn24eu
title: Checkout button cannot be reached by keyboard
status: open
priority: 1
issue_type: bug
labels:
  - frontend
estimated_minutes: 30
description: |-
  It is a `div` with a click handler. Make it a `button`.
created_at: "2026-12-25T10:53:36.494292Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.494292Z"
