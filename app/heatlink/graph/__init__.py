"""The in-memory adjacency and its incremental updates."""
