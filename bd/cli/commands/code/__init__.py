"""Commands for code commits and git hooks."""
