id: shop-nswq7n
title: Cart is emptied when a guest signs in
status: open
priority: 1
issue_type: bug
labels:
  - api
  - cart
estimated_minutes: 120
description: |-
  To reproduce:

  1. Add two items as a guest.
  2. Sign in from the cart page.

  The cart is now empty. It should hold the two items, and whatever the account had saved.
created_at: "2026-12-25T10:18:51.594401Z"
created_by: Mira
updated_at: "2026-12-25T10:18:51.813777Z"
comments:
  - id: "198eccac179b595c"
    author: Tomas
    created_at: "2026-12-25T10:18:51.813777Z"
    text: Signing in rotates the session id before `merge_carts()` reads it, so the guest cart is never found.
