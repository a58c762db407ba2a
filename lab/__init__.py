"""Real systemd hosts with real sshd on one Linux machine, for trying and testing kubewright."""
