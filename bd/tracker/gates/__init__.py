"""Dispatch, plans and landing."""
