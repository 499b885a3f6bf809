"""Comparing two JSON Schemas: what they accept, and how they are worded."""
