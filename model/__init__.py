"""Pure data and decisions: the config, certificates, and what each host should hold."""
