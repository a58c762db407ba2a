"""A lab's stack, driven as its user would: by editing cluster.yaml and running the real commands."""

import json
import re
import time
from contextlib import contextmanager
from pathlib import Path

import yaml

# What a reset must leave as it found it. Logs, and what systemd and sshd keep for themselves, are not ours.
SNAPSHOT = r"""
echo '# files'
find / -xdev \( -path /var/log/journal -o -path /var/lib/systemd -o -path /tmp -o -path /var/tmp \) -prune \
    -o -printf '%p %y %m %l\n' | sort
echo '# contents'; find /etc /root /usr/local /opt -xdev -type f -exec cksum {} + | sort -k3
echo '# units'; systemctl list-unit-files --no-legend --state=enabled,disabled,transient | grep -v scope | tr -s ' '
systemctl list-units --no-legend --plain --state=running,failed --type=service | cut -d' ' -f1 |
    grep -v -e user -e dbus -e logind
echo '# processes'; ps -eo comm= | grep -E 'kube|containerd|etcd|coredns|pause|sleep|httpd' | sort
echo '# mounts'; cut -d' ' -f5 /proc/self/mountinfo | grep -v -e ^/run/user -e ^/run/credentials | sort
echo '# links'; ls /sys/class/net
echo '# routes'; ip -4 route show table all; ip -6 route show
echo '# firewall'; nft --stateless list ruleset 2>/dev/null
echo '# settings'; uname -n; cat /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv4/conf/all/route_localnet
"""
# A reset leaves HAProxy, with its libraries, its user and apt's records.
_OF_PACKAGES = re.compile(
    r"haproxy|halog|liblua|libopentracing|/lintian|/var/\w+/(apt|dpkg|debconf|ldconfig)"
    r"|/etc/(passwd|group|g?shadow|\.pwd\.lock|ld\.so\.cache|rsyslog\.d|logrotate\.d)"
)


def without_packages(snapshot):
    return {line for line in snapshot if "kube" in line or not _OF_PACKAGES.search(line)}


def until(test, limit=90, pause=0.5):
    """The first true result of `test`."""
    deadline = time.monotonic() + limit
    while not (result := test()):
        assert time.monotonic() < deadline, f"still false after {limit}s: {test}"
        time.sleep(pause)
    return result


def fault(how, part, step):
    """The environment in which one step on a host goes wrong."""
    return {"PYTHONPATH": str(Path(__file__).parent / "faults"), "FAULT": f"{how}|{part}|{step}"}


class Stack:
    def __init__(self, lab, cwd=None):
        self.lab, self.dir = lab, cwd or lab.dir
        self.file = self.dir / "cluster.yaml"

    def node(self, name, **more):
        return {"name": name, "host": self.lab.address(name), **more}

    @property
    def config(self):
        return yaml.safe_load(self.file.read_text())

    def set(self, **keys):
        """Replace top-level keys. None removes one."""
        config = {key: value for key, value in (self.config | keys).items() if value is not None}
        self.file.write_text(yaml.safe_dump(config, sort_keys=False))

    @contextmanager
    def trying(self, **keys):
        """An edit that is taken back afterwards."""
        before = self.file.read_text()
        self.set(**keys)
        try:
            yield
        finally:
            self.file.write_text(before)

    def run(self, *command, fails=False, env=None, timeout=1200, **options):
        """Both outputs. `fails` expects a failure, which must come without a traceback."""
        done = self.lab.run(*command, check=False, env=env, cwd=self.dir, timeout=timeout, **options)
        output = done.stdout + done.stderr
        telling = output.rpartition("Diagnostics:")[2].partition("\nOutputs:")[0][-6000:]
        assert bool(done.returncode) == fails, f"{command} exited {done.returncode}:\n{telling}"
        assert "Traceback" not in output, output[-9000:]
        return output

    def up(self, *flags, **options):
        return self.run("pulumi", "up", "--yes", "--skip-preview", *flags, **options)

    def preview(self, *flags, **options):
        return self.run("pulumi", "preview", "--diff", *flags, **options)

    def destroy(self, *flags, **options):
        return self.run("pulumi", "destroy", "--yes", "--skip-preview", *flags, **options)

    def refresh(self, **options):
        return self.run("pulumi", "refresh", "--yes", "--skip-preview", **options)

    def settled(self):
        self.preview("--expect-no-changes")

    def verify(self, *flags, **options):
        return self.run("kubewright", "verify", *flags, **options)

    def export(self, *flags):
        return self.lab.run("pulumi", "stack", "export", *flags, cwd=self.dir).stdout

    def sh(self, node, script, **options):
        return self.lab.exec(node, "sh", "-c", script, **options).stdout

    def kubectl(self, *arguments, master="n1", **options):
        """As root on a master."""
        return self.lab.exec(master, "kubectl", *arguments, **options).stdout

    def get(self, *arguments, **options):
        return json.loads(self.kubectl("get", *arguments, "-o", "json", **options))

    def apply(self, *objects, **options):
        self.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(objects), **options)

    def image(self, name):
        listed = self.sh("n1", "/usr/local/bin/ctr -n k8s.io images ls -q").split()
        return next(image for image in listed if f"/{name}:" in image)

    def start_pod(self, name, node, labels=None, **spec):
        container = {"name": "main", "image": self.image("busybox"), "command": ["sleep", "100000"]}
        container |= spec.pop("container", {})
        spec = {"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 1, **spec}
        self.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec})
        self.kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=120s")

    def container(self, pod):
        """Changes if the pod's container is restarted, or stops being ready."""
        status = self.get("pod", pod)["status"]["containerStatuses"][0]
        return status["containerID"], status["restartCount"], status["ready"]

    def processes(self, *nodes):
        """Changes if any of our units is restarted."""
        show = "systemctl show -p Id -p InvocationID 'kube*.service' etcd.service containerd.service | paste - - -"
        return {node: dict(self._invocation(line) for line in self.sh(node, show).splitlines()) for node in nodes}

    @staticmethod
    def _invocation(line):
        shown = dict(pair.split("=") for pair in line.split())
        return shown["Id"].removesuffix(".service"), shown["InvocationID"]

    def restarted(self, before):
        after = self.processes(*before)
        return {(node, unit) for node in before for unit in before[node] if after[node].get(unit) != before[node][unit]}

    def logins(self, *nodes):
        """How many SSH connections the hosts have seen."""
        return {node: self.sh(node, "journalctl -u ssh -o cat | grep -c ' port ' || true") for node in nodes}

    def snapshot(self, node):
        return self.sh(node, SNAPSHOT).splitlines()
