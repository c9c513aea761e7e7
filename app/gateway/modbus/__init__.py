"""Terminals that answer Modbus. They are only ever read."""
