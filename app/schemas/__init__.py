"""What comes in and goes out, shared by REST, import and the commands."""
