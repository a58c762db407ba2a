"""How the API is reached when there are several masters: HAProxy on each node, and a floating address."""

from kubewright.model import paths
from kubewright.model.render.blueprint import BALANCER_PORT, url
from kubewright.model.render.part import Part, http_check
from kubewright.model.render.text import exec_line, lines

_SBIN = "/usr/sbin"


def local_balancer(part: Part) -> None:
    files, port = part.files("kubewright-haproxy"), part.config.api.port
    checks = f"check check-ssl verify required ca-file {files.ca()} inter 1s downinter 500ms fall 2 rise 2"
    config = [
        "global",
        "    maxconn 4000",
        "defaults",
        "    mode tcp",
        "    retries 3",
        "    option redispatch 1",
        "    timeout connect 1s",
        "    timeout check 3s",
        "    # Watches and exec sessions are silent for long stretches.",
        "    timeout client 4h",
        "    timeout server 4h",
        "listen api",
        f"    bind 127.0.0.1:{BALANCER_PORT}",
        "    balance leastconn",
        "    option httpchk GET /readyz",
        "    # 401 is a server that answers, with anonymous requests switched off.",
        "    http-check expect rstatus ^(200|401)$",
        "    # A client must not go on waiting on a connection to a master that has gone.",
        f"    default-server {checks} on-marked-down shutdown-sessions",
        *(f"    server {master.name} {master.ip}:{port}" for master in part.blueprint.masters),
    ]
    files.run(
        "Load balancer for the Kubernetes API",
        [f"{_SBIN}/haproxy", "-db", "-f", files.text(f"{paths.SETTINGS}/haproxy.cfg", lines(config))],
        stage=1,
        check=http_check(url("127.0.0.1", BALANCER_PORT), "/version", f"{paths.ETC}/kubelet.conf"),
        # SELinux confines haproxy to its package's files and usual ports.
        settings=["SELinuxContext=-system_u:system_r:unconfined_service_t:s0"],
    )


def follower(part: Part) -> None:
    """For a pool's host, which no `up` tells of new masters."""
    config, files = part.config, part.files("kubewright-follow")
    certificate = f"{config.data_dirs.kubelet}/pki/kubelet-client-current.pem"
    command = [files.script("follow.sh"), config.api.name, str(config.api.port), certificate]
    files.run("Keep the API's name on a master that answers", command, stage=3, after=["kubewright-host.service"])


def floating_address(part: Part, vip: str) -> None:
    """By multicast, so that no master's config names another, and one that is leaving still hears the rest."""
    files, run = part.files("kubewright-keepalived"), "/run/kubewright-keepalived"
    ready = " ".join(http_check(part.blueprint.local_api, "/readyz", paths.BREAK_GLASS_CONF))
    config = [
        "global_defs {",
        "    vrrp_version 3",
        "    script_user root",
        "    vrrp_garp_master_delay 1",
        "}",
        "vrrp_script api {",
        f'    script "{ready}"',
        "    interval 1",
        "    timeout 3",
        "    fall 2",
        "    rise 1",
        "}",
        "vrrp_instance api {",
        "    state BACKUP",
        "    nopreempt",
        "    interface @INTERFACE@",
        f"    virtual_router_id {int(vip.rpartition('.')[2]) or 255}",
        "    advert_int 0.5",
        f"    mcast_src_ip {part.node.ip}",
        "    virtual_ipaddress {",
        f"        {vip}/32",
        "    }",
        "    track_script {",
        "        api",
        "    }",
        "}",
    ]
    template = files.text(f"{paths.SETTINGS}/keepalived.conf", lines(config))
    prepare = [files.script("before-keepalived.sh"), part.node.ip, template, f"{run}/keepalived.conf"]
    files.run(
        "Floating address for the Kubernetes API",
        [
            f"{_SBIN}/keepalived",
            "--dont-fork",
            "--log-console",
            "--no-syslog",
            "--vrrp",
            f"--use-file={run}/keepalived.conf",
            f"--pid={run}/main.pid",
            f"--vrrp_pid={run}/vrrp.pid",
        ],
        stage=1,
        check=http_check(url(vip, part.config.api.port), "/readyz", paths.BREAK_GLASS_CONF),
        after=["kube-apiserver.service"],
        settings=[
            "RuntimeDirectory=kubewright-keepalived",
            "SELinuxContext=-system_u:system_r:unconfined_service_t:s0",
            f"ExecStartPre={exec_line(prepare)}",
        ],
    )
