id: shop-v3kukr
title: Email customers when an item is back in stock
status: open
priority: 3
issue_type: feature
labels:
  - email
estimated_minutes: 300
description: |-
  Offer *Tell me when it is back* on sold-out products. Send one email, then forget the address.
created_at: "2026-12-25T10:18:52.684589Z"
created_by: Mira
updated_at: "2026-12-25T10:18:52.684589Z"
