"""Tables and recordings from files."""
