"""Pulumi components that declare a cluster."""
