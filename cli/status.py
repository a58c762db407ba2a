"""`kubewright status`: the cluster as its hosts report it now."""

import asyncio
import json
from typing import Annotated, Any

import typer

from kubewright.cli.stack import ClusterName, Deployed


def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False, cluster: ClusterName = None
) -> None:
    """Show nodes, versions, units, etcd's members, certificate expiry and the last snapshot."""
    deployed = Deployed.load(cluster)
    report = deployed.session.wait_for(_collect(deployed))
    print(json.dumps(report, indent=2) if as_json else _as_text(report))


async def _collect(deployed: Deployed) -> dict[str, Any]:
    from kubewright.remote.status import etcd_status, host_status, node_status

    session, etcd = deployed.session, deployed.of("etcd")[0]
    parts = [part["hosts"] for kind in ("etcd", "controlplane", "node") for part in deployed.of(kind)]
    claims = {claim["node"]: claim for claim in sorted(deployed.of("claim"), key=lambda claim: claim["node"])}

    async def of_host(name: str) -> dict[str, Any]:
        certificates = [f"{base}.crt" for part in parts for base in part.get(name, {}).get("certificates", {})]
        host = session.host(claims[name]["connections"][name], deployed.id)
        found = await host_status(host, certificates, etcd.get("snapshots") if name in etcd["hosts"] else None)
        return {"role": "master" if name in etcd["hosts"] else "worker"} | found

    registered, members, hosts = await asyncio.gather(
        node_status(session.api(str(deployed.id))),
        etcd_status(deployed.etcd_members()),
        asyncio.gather(*map(of_host, claims)),
    )
    unknown = {"ready": None, "kubelet": None, "runtime": None}
    nodes = {name: host | (registered or {}).get(name, unknown) for name, host in zip(claims, hosts, strict=True)}
    return {
        "name": next(iter(claims.values()))["clusterName"],
        "apiAnswers": registered is not None,
        "nodes": nodes,
        "etcd": members,
        "certificatesExpire": min(filter(None, (node["certificatesExpire"] for node in hosts)), default=None),
        "lastSnapshot": max(filter(None, (node["lastSnapshot"] for node in hosts)), default=None),
    }


def _table(rows: list[list[Any]]) -> list[str]:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(len(cell) for cell in column) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def _as_text(report: dict[str, Any]) -> str:
    nodes: list[list[Any]] = [["NODE", "ROLE", "STATUS", "KUBELET", "RUNTIME", "UNITS"]]
    for name, node in report["nodes"].items():
        down = ", ".join(f"{unit} is {state}" for unit, state in node["units"].items() if state != "active")
        state = {True: "Ready", False: "NotReady", None: "unknown"}[node["ready"]]
        units = node["error"] or down or f"all {len(node['units'])} active"
        nodes.append([name, node["role"], state, node["kubelet"], node["runtime"], units])
    members: list[list[Any]] = [["ETCD", "ROLE", "STATUS", "VERSION", "ID"]]
    for member in report["etcd"]["members"]:
        role = "leader" if member["leader"] else "learner" if member["learner"] else "follower"
        state = "healthy" if member["healthy"] else "unhealthy"
        members.append([member["name"], role, state, member.get("version"), member.get("id")])
    return "\n".join(
        [
            f"Cluster {report['name']}: {'the API answers' if report['apiAnswers'] else 'no API server answers'}.",
            "",
            *_table(nodes),
            "",
            *_table(members),
            "",
            f"Certificates expire: {report['certificatesExpire'] or 'unknown'}",
            f"Last snapshot:       {report['lastSnapshot'] or 'none'}",
        ]
    )
