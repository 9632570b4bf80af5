"""Commands for the remote and other ledgers."""
