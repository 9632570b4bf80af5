"""Totals and overviews: status, statistics, what needs a person, and the board."""
