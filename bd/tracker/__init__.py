"""The public Python API. Each part has its own module and works alone; `whole` joins them."""
