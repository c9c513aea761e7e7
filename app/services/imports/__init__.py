"""Tables taken in, and taken back."""
