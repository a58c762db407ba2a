"""Real systemd hosts on one Linux machine, for trying and testing the product. `api.Lab` is the way in."""

DEFAULT_KUBERNETES = "1.34.3"
