id: shop-b3nr24
title: Discount codes at checkout
status: open
priority: 1
issue_type: epic
description: |-
  Let customers enter a discount code at checkout, in time for the spring sale.

  - Codes take a **percentage** or a **fixed amount** off the order.
  - A code may have an end date and a limit on its uses.
  - One code an order. Gift cards are not part of this.
created_at: "2026-12-25T10:18:50.497573Z"
created_by: Mira
updated_at: "2026-12-25T10:18:50.497573Z"
