"""Rewriting the ledger's history, and following a rewrite that someone else made.

`copying` makes the new commits, `following` moves a clone's own changes onto a new history, and
`old_history` remembers what was replaced and removes it from the disk.
"""
