"""How to log in to a host: the `ssh` block, and the connection that a node's resources keep."""

from pydantic import SecretStr

from kubewright.model.fields import Host, Line, LocalPath, Port, Section


class Ssh(Section):
    user: Line | None = None
    """The login name."""
    port: Port | None = None
    """The SSH port."""
    password: SecretStr | None = None
    """The login password."""
    private_key_path: LocalPath | None = None
    """A private key file."""


class Connection(Section):
    """Everything needed to reach one node."""

    node: str
    host: Host
    ssh: Ssh

    @classmethod
    def of(cls, node: str, host: str, shared: Ssh, own: Ssh) -> "Connection":
        return cls(node=node, host=host, ssh=shared.model_copy(update={k: getattr(own, k) for k in own.model_fields_set}))

    @property
    def place(self) -> str:
        """Where this leads, with no secret in it. Two connections with one place reach one machine."""
        return f"{self.host}:{self.ssh.port or 22}"

    def dump(self) -> str:
        """JSON with the secrets in clear, to be stored as a Pulumi secret."""
        import json

        return json.dumps(self.model_dump(exclude_none=True), default=SecretStr.get_secret_value, sort_keys=True)

    @classmethod
    def load(cls, text: str) -> "Connection":
        return cls.model_validate_json(text)
