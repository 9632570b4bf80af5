"""Git hooks: installing the scripts in `hooks/`, and answering when git runs them."""
