"""Contracts: which values to take from a call, and which read-back judges them."""
