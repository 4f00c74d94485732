"""Tables, through embedded DuckDB. Only paths that have a table import these modules."""
