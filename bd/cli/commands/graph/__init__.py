"""Commands for dependencies and the order of work."""
