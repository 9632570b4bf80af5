"""Claiming work, keeping it, and asking a person about it."""
