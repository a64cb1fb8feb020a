"""Tables and queries, on SQLite and Postgres."""
