"""`kubewright backup` and `restore`."""

import asyncio
import json
import os
import re
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from kubewright.bundle.atomic import replacing
from kubewright.bundle.folder.cache import sha256_of
from kubewright.cli.adoption.from_disks import order_from_disks
from kubewright.cli.adoption.site import Site
from kubewright.cli.commands.k8s_installer import Job
from kubewright.cli.commands.resume import start_afresh
from kubewright.cli.stack import workspace
from kubewright.cli.stack.backup_file import is_backup, is_whole_snapshot, keys_of_secrets, seal, unseal
from kubewright.cli.stack.context import ClusterName
from kubewright.cli.stack.running import run_pulumi
from kubewright.cli.stack.snapshot_copies import fetch_copy
from kubewright.cli.stack.state import Deployed, ask_pulumi, stack_deployment
from kubewright.config.errors import file_errors
from kubewright.config.reading.project import project_settings, stack_settings
from kubewright.model.errors import InputError, KubewrightError, NodeError
from kubewright.model.pki import encryption
from kubewright.model.pki.keyring import Keyring
from kubewright.providers.adoption import Order
from kubewright.remote.etcd import RESTORE, quorum_answers
from kubewright.remote.fence import TRUST_STATE
from kubewright.remote.kubernetes.rotation import forget_dropped_keys
from kubewright.remote.together import gather

_PASSPHRASE = "KUBEWRIGHT_BACKUP_PASSPHRASE"


def _passphrase(*, confirm: bool) -> str:
    found = os.environ.get(_PASSPHRASE) or os.environ.get("PULUMI_CONFIG_PASSPHRASE")
    if not found and (file := os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE")) and Path(file).is_file():
        found = Path(file).read_text(encoding="utf-8").strip()
    if not found and sys.stdin.isatty():
        found = typer.prompt("The backup's passphrase", hide_input=True, confirmation_prompt=confirm)
    if not found:
        raise InputError(f"a backup needs a passphrase\n  Next: set {_PASSPHRASE}")
    return found


def backup(
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Default: CLUSTER-TIME.backup, here.")
    ] = None,
    cluster: ClusterName = None,
) -> None:
    """Save a checked etcd snapshot and the stack's state, with its CAs and keys, in one encrypted file."""
    deployed, now = Deployed.load(cluster), datetime.now(UTC)
    path = output or Path(f"{deployed.of('claim')[0]['clusterName']}-{now:%Y%m%dT%H%M%SZ}.backup")
    if path.exists() or not path.parent.is_dir():
        raise InputError(f"{path} exists, or its folder does not\n  Next: name a new file with -o")
    deployed.refuse_if_behind()
    passphrase, state = _passphrase(confirm=True), json.loads(ask_pulumi("stack", "export", "--show-secrets"))
    with tempfile.TemporaryDirectory(prefix="kubewright-") as scratch:
        snapshot = Path(scratch, "snapshot.db")
        source = deployed.session.wait_for(_save(deployed, snapshot))
        if not is_whole_snapshot(snapshot):
            raise KubewrightError(f"the snapshot from {source} arrived damaged\n  Next: run the command again")
        with (
            file_errors("write", "name another place with -o", path),
            replacing(path, private=True) as partial,
            partial.open("wb") as file,
        ):
            about = {"cluster": deployed.id, "created": now.isoformat(timespec="seconds"), "state": state}
            seal(file, about, snapshot, passphrase)
    print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB), from {source}. Keep its passphrase somewhere else.")


async def _save(deployed: Deployed, snapshot: Path) -> str:
    problems = []
    for member in deployed.etcd_candidates():
        try:
            if await member.is_healthy():
                await member.save(snapshot)
                return member.name
            problems.append(f"{member.name}: etcd is down, or has no quorum")
        except NodeError as error:
            problems.append(f"{member.name}: {error.cause}")
    raise KubewrightError("\n".join(["no etcd member gave a snapshot:", *problems, "  Next: see 'kubewright status'"]))


def restore(
    source: Annotated[
        str, typer.Argument(metavar="FILE", help="A backup, an etcd snapshot of this cluster, or s3://… for a copy.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Also while etcd answers, losing all later writes.")] = False,
    cluster: ClusterName = None,
    keys_from: Annotated[
        Path | None,
        typer.Option("--keys-from", metavar="DIR", help="With no state: a copy of a master's disk, for its keys."),
    ] = None,
) -> None:
    """Put etcd's data back from a backup, on the members that the config lists, and bring the cluster up."""
    with tempfile.TemporaryDirectory(prefix="kubewright-") as scratch:
        file = fetch_copy(source, cluster, Path(scratch)) if source.startswith("s3://") else Path(source)
        if not file.is_file() or not os.access(file, os.R_OK):
            raise InputError(f"cannot read {file}\n  Next: name a file that 'kubewright backup' wrote")
        snapshot = Path(scratch, "snapshot.db") if is_backup(file) else file.resolve()
        about = unseal(file, snapshot, _passphrase(confirm=False)) if is_backup(file) else None
        if not is_whole_snapshot(snapshot):
            raise InputError(f"{file} is truncated, or is no etcd snapshot. Nothing was changed\n  Next: use another")
        is_imported = about and not stack_deployment().get("resources")
        if about and is_imported:
            _import_state(about["state"], Path(scratch, "state.json"))
        deployed = Deployed.find(cluster) if about or workspace.has_stack() else None
        goes_on = False
        if deployed and deployed.of("etcd"):
            if about and about["cluster"] != deployed.id:
                raise InputError(
                    f"{file} is of another cluster than this stack's, whose keys would not open its data\n"
                    "  Next: select that cluster's stack, or a new one"
                )
            _check_key(file, snapshot, deployed.keyring, force)
            if not force:
                goes_on = deployed.session.wait_for(_was_cut_off(deployed, sha256_of(snapshot)))
            if not (force or goes_on):
                deployed.session.wait_for(_refuse_if_serving(deployed))
            # A backup's state is meant to take the cluster back.
            id_, given = str(deployed.id), {TRUST_STATE: str(deployed.id)} if is_imported or force else {}
        elif about:
            raise InputError("this stack holds no cluster\n  Next: restore a backup into a stack with no resources")
        else:
            found = _without_state(file, snapshot, keys_from, force)
            id_, given = found.cluster, {TRUST_STATE: found.cluster, **found.environment}
        order = json.dumps({"cluster": id_, "snapshot": str(snapshot), "force": force})
        again = "run the restore again" + (", with --force" if given else "")
        if goes_on:
            print("Going on with the restore of this file that was cut off. --force would start it anew.", flush=True)
        run_pulumi("up", "--refresh", again=again, environment=given if goes_on else {RESTORE: order, **given})
    # Only now can a refresh see which Nodes and objects the snapshot lacks.
    run_pulumi("up", "--refresh", again="run the restore again")
    if (deployed := Deployed.load(cluster)).keyring.serial:
        deployed.session.wait_for(forget_dropped_keys(deployed.api(), deployed.keyring, print))
    deployed.session.wait_for(gather(member.end_restore() for member in deployed.etcd_members()))
    when = f" to {about['created']}" if about else ""
    print(f"Restored{when}. Check it with 'kubewright verify'.")


def _without_state(file: Path, snapshot: Path, keys_from: Path | None, force: bool) -> Order:
    job = Job(None)
    if job.config.join:
        raise InputError("this stack holds only workers\n  Next: ask whoever runs the cluster that they joined")
    site = Site(job.config, job.file.parent)
    order = site.session.wait_for(order_from_disks(site, keys_from, force=force))
    _check_key(file, snapshot, order.keyring, force)
    job.prepare_stack()
    start_afresh()
    return order


def _check_key(file: Path, snapshot: Path, keyring: Keyring, force: bool) -> None:
    held, secrets = set(map(encryption.key_name, keyring.encryption)), keys_of_secrets(snapshot)
    lost = sorted(name for name, key in secrets.items() if key not in held)
    # Where only some are, they may be remains of Secrets that had been deleted by then.
    if lost and not (force and len(lost) < len(secrets)):
        some = "" if len(lost) == len(secrets) else ". If those had been deleted by then, add --force"
        raise InputError(
            f"{file} has Secrets under a key that this stack does not hold: {', '.join(lost[:10])}\n"
            f"  Next: use one from after the key's rotation, or restore a backup into a stack with no resources{some}"
        )


async def _was_cut_off(deployed: Deployed, digest: str) -> bool:
    """Whether a member has this snapshot's data already. To start anew would lose what it has been sent since."""
    asking = (member.restored_from() for member in deployed.etcd_members())
    return digest in await asyncio.gather(*asking, return_exceptions=True)


async def _refuse_if_serving(deployed: Deployed) -> None:
    """The provider checks again, on the members that the config lists. This spares the stack a failed run."""
    members = deployed.etcd_candidates()
    answers = await asyncio.gather(*(member.is_healthy() for member in members), return_exceptions=True)
    for member, healthy in zip(members, answers, strict=True):
        if healthy is True:
            raise quorum_answers(member.name)


def _secrets_provider(stack: str) -> dict[str, Any] | None:
    """As state names it. A new stack has it only in its config file; one in Pulumi Cloud, not even there."""
    settings = stack_settings(stack)
    if salt := settings.get("encryptionsalt"):
        return {"type": "passphrase", "state": {"salt": salt}}
    if key := settings.get("encryptedkey"):
        return {"type": "cloud", "state": {"url": settings["secretsprovider"], "encryptedkey": key}}
    return None


def _import_state(state: dict[str, Any], file: Path) -> None:
    """Into the selected stack, whatever its name, and under its own secrets provider."""
    stack = ask_pulumi("stack", "--show-name").strip().rpartition("/")[2]
    project, deployment = project_settings()["name"], state["deployment"]
    if own := _secrets_provider(stack):
        deployment["secrets_providers"] = own
    deployment.pop("pending_operations", None)
    text = re.sub(r'"urn:pulumi:[^:"]+::[^:"]+::', f'"urn:pulumi:{stack}::{project}::', json.dumps(state))
    text = re.sub(r'::pulumi:pulumi:Stack::[^"]+"', f'::pulumi:pulumi:Stack::{project}-{stack}"', text)
    file.write_text(text, encoding="utf-8")
    ask_pulumi("stack", "import", "--file", str(file))
    print(f"The stack {stack} was empty, and now has the backup's state.", flush=True)
