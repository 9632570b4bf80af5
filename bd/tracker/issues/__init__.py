"""Making, changing, closing and finding issues, and their history."""
