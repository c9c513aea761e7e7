"""For the operator: the database, and readiness."""
