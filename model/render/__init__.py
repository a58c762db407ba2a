"""Turns the config into the units, files and Kubernetes objects that make a cluster."""
