"""The rules of issues, claims, graphs and merges. Nothing here does I/O."""
