"""Running scripts as root on hosts, and reaching their ports, over SSH."""

from kubewright.remote.ssh.errors import HostKeyChanged, LoginRefused, SudoRefused, Unreachable
from kubewright.remote.ssh.pool import Pool
from kubewright.remote.ssh.shell import Result, Shell
from kubewright.remote.ssh.trust import Trust

__all__ = ["HostKeyChanged", "LoginRefused", "Pool", "Result", "Shell", "SudoRefused", "Trust", "Unreachable"]
