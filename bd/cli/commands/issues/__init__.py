"""Commands that make, change and find issues."""
