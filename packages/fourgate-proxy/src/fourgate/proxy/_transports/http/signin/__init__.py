"""Signing in to a hosted server with OAuth. Only `options` is imported before that is needed."""
