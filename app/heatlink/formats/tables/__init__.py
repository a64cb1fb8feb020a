"""Files of links and of items."""
