"""The command line. It parses, calls the Tracker and renders; the rules live below."""
