"""What the pools of `bd work` record: in the ledger, and in their own clone."""
