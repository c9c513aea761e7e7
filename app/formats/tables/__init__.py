"""Device lists and histories, from CSV and workbooks."""
