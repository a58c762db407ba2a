"""Makes sure that a host has some OS packages: from `assets/packages/`, else from its own package manager."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path

from kubewright.model.errors import NodeError
from kubewright.model.host.facts import Facts
from kubewright.model.host.packages import Package, extra_modules
from kubewright.remote.host import Host, sh
from kubewright.remote.host.call import Call, command
from kubewright.remote.together import gather

_STEP = "install packages"
_SECONDS = 900
_RPM_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


def looking_for(packages: Iterable[Package]) -> list[Call]:
    return [sh.facts.tool_with(one.only_with or "/", one.command) for one in packages]


def using_proxy(proxy: Mapping[str, str]) -> list[Call]:
    return [command("export", f"{name.lower()}={value}") for name, value in proxy.items()]


def package_files(assets: Path, facts: Facts) -> list[Path]:
    """Those that suit the host's system and architecture."""
    endings = {
        "deb": (f"_{facts.architecture}.deb", "_all.deb"),
        "rpm": (f".{_RPM_ARCHITECTURES.get(facts.architecture)}.rpm", ".noarch.rpm"),
    }.get(facts.family, ())
    top = assets.expanduser() / "packages"
    folders = [top, *(folder for folder in top.glob("*") if folder.name in facts.package_folders)]
    files = (file for folder in folders for file in folder.glob("[!.]*"))
    return sorted(file for file in files if file.name.endswith(endings) and file.is_file())


async def _look(host: Host, packages: list[Package], *more: Call) -> tuple[Facts, list[Package]]:
    half_installed = sh.packages.show_half_installed(*(one.deb for one in packages))
    calls = [sh.facts.facts(), *looking_for(packages), half_installed, *more]
    facts = Facts.parse(await host.run("look for packages", *calls))
    return facts, [one for one in packages if {one.command, one.deb, one.service} & {*facts.missing_tools}]


def _names(facts: Facts, packages: list[Package]) -> list[str]:
    return sorted({one.name(facts.family) for one in packages})


async def missing_packages(host: Host, packages: list[Package]) -> tuple[Facts, list[str]]:
    facts, missing = await _look(host, packages)
    return facts, _names(facts, missing)


async def ensure_packages(host: Host, packages: list[Package], assets: Path, proxy: Mapping[str, str]) -> None:
    """`proxy` holds HTTP_PROXY and its kin. Packages outlast a reset, since others may have come to need them.

    An install that was cut off is done again, since its program may be there with the package's own unit enabled.
    """
    facts, missing = await _look(host, packages, sh.packages.show_packaged())
    services = [one.service for one in missing if one.service]

    async def still_missing() -> list[str]:
        return (await missing_packages(host, packages))[1]

    if services:
        await host.run(_STEP, sh.packages.note_packaged(*services))
    await _install(host, facts, _names(facts, missing), still_missing, assets, proxy)
    if services:
        await host.run(_STEP, sh.lib.disable_packaged(*services))


async def ensure_modules(host: Host, facts: Facts, assets: Path, proxy: Mapping[str, str]) -> None:
    """Installs the running kernel's further modules, where `facts` lack one and the system has such a package."""
    absent = [name for name, state in facts.modules.items() if state == "absent"]
    if not absent or not (package := extra_modules(facts)):
        return

    async def still_missing() -> list[str]:
        found = Facts.parse(await host.run("look for modules", sh.facts.modules(*absent)))
        return [package] if "absent" in found.modules.values() else []

    await _install(host, facts, [package], still_missing, assets, proxy)


async def _install(
    host: Host,
    facts: Facts,
    names: list[str],
    still_missing: Callable[[], Awaitable[list[str]]],
    assets: Path,
    proxy: Mapping[str, str],
) -> None:
    said = ""
    if names and (files := package_files(assets, facts)):
        said += await _from_files(host, facts.family, files, names)
        names = await still_missing()
    if names and facts.family:
        install = sh.packages.from_repositories(facts.family, *names)
        said += (await host.attempt(_STEP, *using_proxy(proxy), install, timeout=_SECONDS)).stderr
        names = await still_missing()
    if names:
        # A package manager's errors may quote the proxy's URL.
        if login := proxy.get("HTTP_PROXY", "").partition("://")[2].rpartition("@")[0]:
            said = said.replace(login, "***")
        cause = f"neither assets/packages nor the host's package manager could supply {', '.join(names)}"
        advice = f"install that on the host, or put it and its dependencies in {assets / 'packages'}"
        raise NodeError(host.name, _STEP, cause, advice, "\n".join(line[:300] for line in said.splitlines()[-12:]))


async def _from_files(host: Host, family: str, files: list[Path], names: list[str]) -> str:
    folder = (await host.run(_STEP, sh.packages.new_folder())).strip()
    try:
        await gather(
            host.run(f"upload {file.name}", sh.packages.put(f"{folder}/{number}.{family}"), stdin=file)
            for number, file in enumerate(files)
        )
        call = sh.packages.from_files(family, folder, *names)
        return (await host.attempt(_STEP, call, timeout=_SECONDS)).stderr
    finally:
        with contextlib.suppress(NodeError):
            await host.run(_STEP, command("rm", "-rf", "--one-file-system", folder))
