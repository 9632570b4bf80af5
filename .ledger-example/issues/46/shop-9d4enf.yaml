id: shop-9d4enf
title: Serve product thumbnails as WebP
status: open
priority: 2
issue_type: task
labels:
  - frontend
  - performance
estimated_minutes: 90
description: |-
  The catalogue page loads 3 MB of JPEG thumbnails. Make WebP copies on upload, and keep JPEG as the fallback.
dependencies:
  - depends_on_id: shop-agu9xa
    type: parent-child
    created_at: "2026-12-25T10:53:36.400291Z"
    created_by: Mira
created_at: "2026-12-25T10:18:52.036372Z"
created_by: Mira
updated_at: "2026-12-25T10:53:36.400291Z"
