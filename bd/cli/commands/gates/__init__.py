"""Commands for dispatch, plans and landing."""
