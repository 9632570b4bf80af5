"""`bd work`: a pool of jobs that drains the ledger. It is a client of the Tracker."""
