"""Commands that give an overview."""
