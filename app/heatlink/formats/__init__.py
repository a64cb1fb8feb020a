"""Files in and out: link tables, item tables and matrices."""
