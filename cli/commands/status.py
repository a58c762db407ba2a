"""`kubewright status`: the cluster as its hosts report it now."""

import asyncio
import json
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any

import typer
from cryptography import x509

from kubewright.cli.stack.context import ClusterName
from kubewright.cli.stack.state import Deployed
from kubewright.model.errors import KubewrightError
from kubewright.model.findings import Finding, findings
from kubewright.model.health import (
    AbandonedReport,
    Alarm,
    EtcdReport,
    HostReport,
    MemberReport,
    NodeReport,
    Registration,
    Report,
    VipReport,
    size,
)
from kubewright.model.roles import Role
from kubewright.remote.kubernetes.abandoned import switched_on
from kubewright.remote.kubernetes.self_joined import admitted
from kubewright.remote.status import etcd_status, host_status, node_status, unasked

_UNKNOWN = Registration(ready=None, kubelet=None, runtime=None, pool=None)


def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if anything is wrong.")] = False,
    cluster: ClusterName = None,
) -> None:
    """Show nodes, units, etcd and the VIP, and list what is wrong, with what to do about it."""
    deployed = Deployed.load(cluster, workers_suffice=True)
    report = deployed.session.wait_for(_collect(deployed))
    found = findings(report, datetime.now(UTC).date())
    if as_json:
        print(json.dumps({**report, "findings": list(map(asdict, found))}, indent=2))
    else:
        print("\n".join([*_as_text(report), "", *_problems(found)]))
    if check and found:
        raise typer.Exit(1)


async def _collect(deployed: Deployed) -> Report:
    session = deployed.session
    etcd: dict[str, Any] = next(iter(deployed.of("etcd")), {"hosts": {}})
    parts = [part["hosts"] for kind in ("etcd", "controlplane", "node") for part in deployed.of(kind)]
    claims = {claim["node"]: claim for claim in sorted(deployed.of("claim"), key=lambda claim: claim["node"])}

    async def of_host(name: str) -> HostReport:
        states = [part[name] for part in parts if name in part]
        certificates = [f"{base}.crt" for state in states for base in state.get("certificates", {})]
        data_dirs = [path for state in states for path, kind in state.get("trees", {}).items() if kind == "data"]
        host = session.host(claims[name]["connections"][name], deployed.id)
        return await host_status(
            host, certificates, data_dirs, etcd.get("snapshots") if name in etcd["hosts"] else None
        )

    registered, members, hosts = await asyncio.gather(
        _registered(deployed),
        _etcd(deployed),
        asyncio.gather(*map(of_host, claims)),
    )
    nodes: dict[str, NodeReport] = {}
    for name, host in zip(claims, hosts, strict=True):
        nodes[name] = {"role": deployed.role(name), **host, **(registered or {}).get(name, _UNKNOWN)}
    for name, registration in sorted((registered or {}).items()) if etcd["hosts"] else []:
        nodes.setdefault(name, {"role": "self-joined", **unasked(), **registration})
    authorities = deployed.keyring.authorities if etcd["hosts"] else {}
    vip = next((host["vip"] for host in hosts if host["vip"]), None)
    return Report(
        name=next(iter(claims.values()))["clusterName"],
        apiAnswers=registered is not None,
        nodes=nodes,
        etcd=members,
        vip=VipReport(address=vip, holders=[name for name in nodes if nodes[name]["holdsVip"]]) if vip else None,
        certificatesExpire=min(filter(None, (host["certificatesExpire"] for host in hosts)), default=None),
        authoritiesExpire={
            name: x509.load_pem_x509_certificate(signer.certificate.encode()).not_valid_after_utc.date().isoformat()
            for name, (signer, *_) in authorities.items()
        },
        lastSnapshot=max(filter(None, (host["lastSnapshot"] for host in hosts)), default=None),
        abandoned=await _abandoned(deployed) if registered is not None and etcd["hosts"] else [],
    )


async def _abandoned(deployed: Deployed) -> list[AbandonedReport]:
    machines = await switched_on(deployed.api())
    return [AbandonedReport(node=one.node, address=one.address, advice=one.advice) for one in machines]


async def _registered(deployed: Deployed) -> dict[str, Registration] | None:
    found = await node_status(deployed.api()) if deployed.session.has_masters else None
    # A host that was given a certificate and never registered holds its name all the same.
    if found is not None and deployed.takes_self_joined:
        for node in await admitted(deployed.api()):
            found.setdefault(node.name, {**_UNKNOWN, "pool": node.pool or None})
    return found


async def _etcd(deployed: Deployed) -> EtcdReport | None:
    if not deployed.of("etcd"):
        return None
    roster = deployed.etcd_roster()
    # Also those that state has, and that are out of etcd.
    members = list(roster.expected)
    with suppress(KubewrightError):
        members += [one for one in await roster.members(patience=0) if one not in members]
    return await etcd_status(members)


def table(rows: list[list[Any]]) -> list[str]:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(len(cell) for cell in column) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def _as_text(report: Report) -> list[str]:
    nodes: list[list[Any]] = [["NODE", "ROLE", "STATUS", "KUBELET", "RUNTIME", "UNITS"]]
    for name, node in report["nodes"].items():
        state = {True: "Ready", False: "NotReady", None: None if node["role"] == Role.ETCD else "unknown"}[
            node["ready"]
        ]
        role = node["role"] + (f" ({node['pool']})" if node["pool"] else "")
        nodes.append([name, role, state, node["kubelet"], node["runtime"], _units(node)])
    if (etcd := report["etcd"]) is None:
        return [f"Workers of {report['name']}, in somebody else's cluster.", "", *table(nodes)]
    members: list[list[Any]] = [["ETCD", "ROLE", "STATUS", "VERSION", "DATABASE", "ID"]]
    for member in etcd["members"]:
        role = "leader" if member["leader"] else "learner" if member["learner"] else "follower"
        state = _member_state(member, etcd)
        members.append([member["name"], role, state, member.get("version"), _database(member), member.get("id")])
    vip = report["vip"]
    return [
        f"Cluster {report['name']}: {'the API answers' if report['apiAnswers'] else 'no API server answers'}.",
        "",
        *table(nodes),
        "",
        *table(members),
        "",
        *([f"VIP:                 {vip['address']}, on {' and '.join(vip['holders']) or 'no master'}"] if vip else []),
        f"Certificates expire: {report['certificatesExpire'] or 'unknown'}",
        f"Last snapshot:       {report['lastSnapshot'] or 'none'}",
    ]


def _units(node: NodeReport) -> str | None:
    down = [
        f"{unit} keeps exiting" if unit in node["crashLoops"] else f"{unit} is {state}"
        for unit, state in node["units"].items()
        if state != "active" or unit in node["crashLoops"]
    ]
    return node["error"] or ", ".join(down) or (f"all {len(node['units'])} active" if node["units"] else None)


def _member_state(member: MemberReport, etcd: EtcdReport) -> str:
    if member["healthy"]:
        return "healthy"
    if member["damage"]:
        return f"{member['damage']} data"
    if member["answers"] and etcd["alarms"]:
        return "out of space" if etcd["alarms"] == [Alarm.NOSPACE] else "read-only"
    return "unhealthy"


def _database(member: MemberReport) -> str | None:
    if "dbSize" not in member:
        return None
    return size(member["dbSize"]) + (f" of {size(quota)}" if (quota := member.get("quota")) else "")


def _problems(found: list[Finding]) -> list[str]:
    if not found:
        return ["No problem found."]
    return [f"{len(found)} {'problem' if len(found) == 1 else 'problems'}:", *map(str, found)]
