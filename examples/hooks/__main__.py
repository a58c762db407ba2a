"""The stock program, whose hooks are in cluster.yaml, and a command of its own on each node."""

import pulumi
from pulumi_command import remote

from kubewright.components import run

cluster = run()

# Unlike a hook, this runs as the login user, runs again when the login changes, and has an output to use.
kernels = {
    name: remote.Command(
        f"kernel-{name}", connection=node.connection, create="uname -r", add_previous_output_in_env=False
    ).stdout
    for name, node in cluster.workers.items()
}
pulumi.export("kernels", kernels)
