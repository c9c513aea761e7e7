"""Gateways as the service knows them: by their reports."""
