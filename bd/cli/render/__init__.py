"""Results as lines of text for people."""
