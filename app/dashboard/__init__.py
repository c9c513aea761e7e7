"""The maintenance desk's pages."""
