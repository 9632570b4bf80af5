"""The SQLite index that answers every read. All SQL on issues is in this package."""
