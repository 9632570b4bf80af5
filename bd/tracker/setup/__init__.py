"""Setting up agents' tools to use bd."""
