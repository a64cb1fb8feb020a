"""Durable background jobs: the workers, and one module for each kind."""
