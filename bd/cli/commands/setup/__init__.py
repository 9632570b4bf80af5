"""Commands that set up a ledger, and the tools around it."""
