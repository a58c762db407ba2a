"""The dynamic provider that makes hosts match what the components declare."""
