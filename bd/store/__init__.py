"""The ledger branch, its index and checkout, and the one path by which anything is written."""
