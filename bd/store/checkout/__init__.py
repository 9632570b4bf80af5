"""The `.ledger/` folder: writing it, and noticing and recording hand edits."""
