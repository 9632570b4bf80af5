"""Code commits and the issues that they name."""
