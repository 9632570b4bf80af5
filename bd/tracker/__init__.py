"""The public Python API. Each part has its own module; `api` joins them into the Tracker."""
