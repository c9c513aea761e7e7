"""REST routes, errors and middleware."""
