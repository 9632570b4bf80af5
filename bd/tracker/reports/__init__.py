"""Totals and overviews: status, statistics, activity, the board and the fleet."""
