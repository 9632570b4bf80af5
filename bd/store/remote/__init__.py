"""The remote: fetching, pushing by compare-and-swap, and trying again."""
