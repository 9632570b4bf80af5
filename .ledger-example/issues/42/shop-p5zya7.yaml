id: shop-p5zya7
title: Show prices in the visitor's currency
status: deferred
priority: 4
issue_type: feature
labels:
  - billing
description: |-
  Not before the payment provider can settle in more than one currency.
created_at: "2026-12-25T10:18:54.013514Z"
created_by: Mira
updated_at: "2026-12-25T10:18:54.250474Z"
