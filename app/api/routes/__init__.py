"""The routes under /v1, and the operator's."""
