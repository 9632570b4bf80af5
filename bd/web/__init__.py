"""The live board: pages rendered on the server, by a client of the Tracker like any other."""
