"""The endpoints, one module for each group in the OpenAPI document."""
