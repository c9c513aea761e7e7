"""When an alert is due, and how people handle it."""
