"""The product's resources against simulated hosts, under seeded faults. See docs/simulation.md."""
