"""Reading, merging and rewriting the history of the ledger branch."""
