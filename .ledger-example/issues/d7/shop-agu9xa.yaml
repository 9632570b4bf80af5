id: shop-agu9xa
title: A faster catalogue
status: open
priority: 2
issue_type: epic
description: |-
  The catalogue page takes over four seconds on a phone. Bring it under two.
created_at: "2026-12-25T10:53:36.364868Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.364868Z"
