"""Bytes in and bytes out: the stored YAML form, and the files that other tools exchange."""
