"""Dispatch, plans, landing and review."""
