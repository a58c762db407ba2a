"""What a cluster needs of its hosts, as the preflight keeps it in state."""

from kubewright.model.record import Record
from kubewright.model.render.blueprint import Blueprint


class Candidate(Record):
    place: str
    addresses: list[str]
    master: bool = False


class Requirements(Record):
    versions: dict[str, str]
    data_dirs: dict[str, str]
    assets: dict[str, list[str]]
    """For each architecture that has every program, the digests that its hosts are sent."""

    def folders(self, node: Candidate) -> list[str]:
        return [path for name, path in self.data_dirs.items() if node.master or name != "etcd"]


def candidates(blueprint: Blueprint) -> dict[str, Candidate]:
    config = blueprint.config
    return {
        node.name: Candidate(
            place=config.connection(node).place, addresses=node.addresses, master=blueprint.is_master(node)
        )
        for node in config.nodes
    }


def requirements(blueprint: Blueprint) -> Requirements:
    release = blueprint.release
    programs = [builds for component in release.programs.values() for builds in component.values()]
    assets = {
        architecture: sorted(
            {builds[architecture] for builds in programs if architecture in builds}
            | {archive.sha256 for archive in release.archives if architecture in archive.architectures}
        )
        for architecture in release.programs["k8s"]["kubelet"]
    }
    return Requirements(versions=release.versions, data_dirs=blueprint.config.data_dirs.model_dump(), assets=assets)


def fixed_settings(blueprint: Blueprint) -> dict[str, str]:
    """Those that cannot change on a live cluster; `FIXED_BECAUSE` says why."""
    config = blueprint.config
    return {
        "network.cni": config.network.cni,
        "network.podCidr": config.network.pod_cidr,
        "network.serviceCidr": config.network.service_cidr,
        "network.clusterDomain": config.network.cluster_domain,
        "cgroupDriver": config.cgroup_driver,
        "api.port": str(config.api.port),
        **{f"dataDirs.{name}": path for name, path in config.data_dirs.model_dump().items()},
    }


FIXED_BECAUSE = {
    "network.cni": "running pods are wired to the old network, and would be cut off from new ones",
    "network.podCidr": "every node and pod holds addresses from the old range",
    "network.serviceCidr": "every Service holds an address from the old range",
    "network.clusterDomain": "running pods search the old domain, and their tokens name it as their issuer",
    "cgroupDriver": "running pods would be lost to the kubelet",
    "api.port": "every node would lose the API at once",
    "dataDirs": "the data would stay behind in the old folder",
}
