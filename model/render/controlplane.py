"""A master's API server, controller manager and scheduler, and the access rules that they rely on."""

from collections.abc import Callable

from kubewright.config.schema.nodes import Node
from kubewright.model.host import paths
from kubewright.model.host.state import HostState
from kubewright.model.kubernetes.objects import RBAC, Object
from kubewright.model.pki.certificates import ADMINS, FRONT_PROXY, KUBELET_CALLER
from kubewright.model.render import etcd_balancer, hardening, listeners
from kubewright.model.render.endpoint import floating_address
from kubewright.model.render.etcd import LOCAL
from kubewright.model.render.joining import NODES, approver, binding, group
from kubewright.model.render.part import Files, Part, http_check
from kubewright.model.render.text import flags, to_yaml
from kubewright.model.spec import ClusterSpec

_LOGS = "/var/log/kubernetes"
_FRONT_PROXY_CA = f"{paths.PKI}/front-proxy-ca.crt"
_SERVICE_ACCOUNT_KEY = f"{paths.PKI}/sa.key"
_SETTINGS = ("NoNewPrivileges=yes", "OOMScoreAdjust=-997")

# Metadata only: request bodies hold Secrets and tokens.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
        {"level": "None", "verbs": ["get", "update"], "resources": [{"group": "coordination.k8s.io"}]},
        {"level": "Metadata"},
    ],
}


def control_plane(spec: ClusterSpec, node: Node) -> HostState:
    part = Part(spec, node)
    tools = part.files()
    tools.program("k8s", "kubectl")
    tools.kubeconfig(paths.ADMIN_CONF, "admin", lambda: part.local_api)
    tools.kubeconfig("/root/.kube/config", "admin", lambda: part.local_api)
    tools.kubeconfig(paths.BREAK_GLASS_CONF, "break-glass", lambda: part.local_api)
    tools.state.trees |= dict.fromkeys([_LOGS, "/root/.kube/cache", "/usr/libexec/kubernetes"], "scratch")
    if part.config.etcd:
        etcd_balancer.add_unit(part)
    _api_server(part)
    _controller_manager(part)
    _client_of_api(part, "scheduler", part.files("kube-scheduler"), dict)
    if part.config.api.has("vip"):
        floating_address(part)
    if part.config.takes_self_joined:
        approver(part)
    return part.finish()


def _api_server(part: Part) -> None:
    config, files = part.config, part.files("kube-apiserver")
    ours: dict[str, object] = {
        "allow-privileged": "true",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "profiling": "false",
        "client-ca-file": files.ca(),
        "encryption-provider-config": files.key(paths.ENCRYPTION, "encryption"),
        "audit-policy-file": files.text(f"{paths.ETC}/audit-policy.yaml", to_yaml(_AUDIT_POLICY)),
        "audit-log-path": f"{_LOGS}/audit.log",
        "audit-log-maxage": 30,
        "audit-log-maxbackup": 10,
        "audit-log-maxsize": 100,
        # Never a list of members, with which every API server would stall on calls to one that has lost power.
        "etcd-servers": etcd_balancer.URL if config.etcd else LOCAL,
        "etcd-cafile": files.key(paths.ETCD_CA, "etcd"),
        "kubelet-certificate-authority": files.ca(),
        "kubelet-preferred-address-types": "InternalIP,Hostname,ExternalIP",
        "requestheader-client-ca-file": files.key(_FRONT_PROXY_CA, "front-proxy"),
        "requestheader-allowed-names": FRONT_PROXY,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "service-account-key-file": files.key(f"{paths.PKI}/sa.pub", "service-account-public"),
        "service-account-signing-key-file": files.key(_SERVICE_ACCOUNT_KEY, "service-account-key"),
        # Without this, open watches keep a stopping server alive for a minute.
        "shutdown-watch-termination-grace-period": "2s",
    }
    if config.takes_self_joined:
        ours["enable-bootstrap-token-auth"] = "true"
    if len(config.masters) > 1:
        # It reports itself unready first, so that balancers and the floating address move on while it still serves.
        ours["shutdown-delay-duration"] = "4s"
    for name, pair in {
        "apiserver": ("tls-cert-file", "tls-private-key-file"),
        "apiserver-etcd-client": ("etcd-certfile", "etcd-keyfile"),
        "apiserver-kubelet-client": ("kubelet-client-certificate", "kubelet-client-key"),
        "front-proxy-client": ("proxy-client-cert-file", "proxy-client-key-file"),
    }.items():
        ours |= zip(pair, files.certificate(name), strict=True)
    hardened = hardening.ApiServer(part, files)

    def arguments() -> list[str]:
        configured = {
            "advertise-address": part.node.ip,
            "secure-port": config.api.port,
            "service-account-issuer": f"https://kubernetes.default.svc.{config.network.cluster_domain}",
            "service-cluster-ip-range": config.network.service_cidr,
            "service-node-port-range": config.network.node_port_range,
        }
        return flags(ours | configured | hardened.flags(ours["enable-admission-plugins"]), config.extra_args.api_server)

    files.run(
        "Kubernetes API server",
        files.program("k8s", "kube-apiserver"),
        arguments,
        check=lambda: http_check(part.local_api, "/readyz", paths.BREAK_GLASS_CONF),
        after=[f"{etcd_balancer.UNIT}.service" if config.etcd else "etcd.service"],
        settings=[*_SETTINGS, "TimeoutStopSec=30"],
    )


def _controller_manager(part: Part) -> None:
    network, files = part.config.network, part.files("kube-controller-manager")
    ours = {
        "allocate-node-cidrs": "true",
        "cluster-signing-cert-file": files.key(f"{paths.PKI}/signing-ca.crt", "signing-certificate"),
        "cluster-signing-key-file": files.key(f"{paths.PKI}/ca.key", "signing-key"),
        "controllers": "*,bootstrapsigner,tokencleaner",
        # As it starts, it asks for each controller's account and token. With the default, 30, that takes five seconds.
        "kube-api-burst": "200",
        "root-ca-file": files.ca(),
        "service-account-private-key-file": files.key(_SERVICE_ACCOUNT_KEY, "service-account-key"),
        "use-service-account-credentials": "true",
    }

    def own() -> dict[str, str]:
        return ours | {"cluster-cidr": network.pod_cidr, "service-cluster-ip-range": network.service_cidr}

    _client_of_api(part, "controller-manager", files, own)


def _client_of_api(part: Part, name: str, files: Files, own: Callable[[], dict[str, str]]) -> None:
    config, node, component = part.config, part.node, name.replace("-", "_")
    kubeconfig = files.kubeconfig(f"{paths.ETC}/{name}.conf", name, lambda: part.local_api)
    ours = {
        "kubeconfig": kubeconfig,
        "authentication-kubeconfig": kubeconfig,
        "authorization-kubeconfig": kubeconfig,
        "client-ca-file": files.ca(),
        "secure-port": str(listeners.CONTROLLER_PORTS[component]),
        "profiling": "false",
        **hardening.controller_flags(config, component),
    }
    if config.monitoring.expose:
        ours["tls-cert-file"], ours["tls-private-key-file"] = files.certificate(f"{name}-server")

    def arguments() -> list[str]:
        address = {"bind-address": listeners.controller_address(config, node)}
        return flags(own() | ours | address, getattr(config.extra_args, component))

    def check() -> list[str]:
        socket = listeners.controller(config, node, component)
        # Unless it is given a certificate, it makes one up at each start.
        options = (kubeconfig, "--insecure-skip-tls-verify")
        return http_check(f"https://{socket.local}", "/healthz", *options) if socket.port else []

    files.run(
        f"Kubernetes {name.replace('-', ' ')}",
        files.program("k8s", f"kube-{name}"),
        arguments,
        stage=1,
        check=check,
        after=["kube-apiserver.service"],
        settings=_SETTINGS,
    )


def access_rules() -> list[Object]:
    renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"
    caller = {"apiGroup": RBAC, "kind": "User", "name": KUBELET_CALLER}
    return [
        binding("admins", "cluster-admin", group(ADMINS)),
        binding("apiserver-to-kubelet", "system:kubelet-api-admin", [caller]),
        binding("node-certificate-renewal", renewal, group(NODES)),
    ]
