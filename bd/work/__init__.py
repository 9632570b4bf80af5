"""`bd work`: a pool of jobs, each of which runs a command on a ready issue. It uses the Tracker."""
