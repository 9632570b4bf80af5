"""The remote and other ledgers: sync, conflicts, contributions, peers and redaction."""
