"""Kubeconfigs: those on hosts, which point at files, and the operator's, which stands alone."""

import base64
from typing import Any

from kubewright.model.render.text import to_yaml


def _kubeconfig(clusters: dict[str, dict[str, str]], user: str, credentials: dict[str, str]) -> str:
    document: dict[str, Any] = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster} for name, cluster in clusters.items()],
        "users": [{"name": user, "user": credentials}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": user}} for name in clusters],
        "current-context": next(iter(clusters)),
    }
    return to_yaml(document)


def host_kubeconfig(server: str, ca: str, user: str, certificate: str, key: str) -> str:
    cluster = {"server": server, "certificate-authority": ca}
    return _kubeconfig({"kubernetes": cluster}, user, {"client-certificate": certificate, "client-key": key})


def token_kubeconfig(server: str, ca: str, token: str) -> str:
    return _kubeconfig({"kubernetes": {"server": server, "certificate-authority": ca}}, "bootstrap", {"token": token})


def pod_kubeconfig(server: str) -> str:
    """For a pod that cannot use the API's Service."""
    folder = "/var/run/secrets/kubernetes.io/serviceaccount"
    cluster = {"server": server, "certificate-authority": f"{folder}/ca.crt"}
    return _kubeconfig({"kubernetes": cluster}, "pod", {"tokenFile": f"{folder}/token"})


def portable_kubeconfig(servers: dict[str, str], ca: str, user: str, certificate: str, key: str) -> str:
    """One context for each server, the first being current."""

    def data(pem: str) -> str:
        return base64.b64encode(pem.encode()).decode()

    clusters = {name: {"server": server, "certificate-authority-data": data(ca)} for name, server in servers.items()}
    return _kubeconfig(clusters, user, {"client-certificate-data": data(certificate), "client-key-data": data(key)})
