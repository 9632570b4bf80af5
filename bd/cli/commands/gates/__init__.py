"""Commands for dispatch, plans, landing and review."""
