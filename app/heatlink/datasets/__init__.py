"""Live datasets: ids, the write path, and following the change log."""
