"""`kubewright adopt`: takes a live cluster into an empty stack."""

from pathlib import Path
from typing import Annotated

import typer

from kubewright.bundle.folder.inventory import load_release
from kubewright.cli.adoption.first_config import write_config
from kubewright.cli.adoption.fitting import Fitting
from kubewright.cli.adoption.report import report
from kubewright.cli.adoption.site import Site
from kubewright.cli.adoption.takeover import Takeover
from kubewright.cli.commands.k8s_installer import Job, confirm
from kubewright.cli.commands.resume import recover_up, start_afresh
from kubewright.cli.commands.rotate import rotate
from kubewright.cli.stack import workspace
from kubewright.cli.stack.context import ConfigFile
from kubewright.cli.stack.running import run_pulumi
from kubewright.cli.stack.state import Deployed
from kubewright.config.reading.loading import DEFAULT_FILE
from kubewright.model.adoption import keys
from kubewright.model.errors import InputError
from kubewright.providers.adoption import Order
from kubewright.remote.adoption.moving import SAVED
from kubewright.remote.fence import TRUST_STATE
from kubewright.remote.host import sh
from kubewright.remote.together import gather

_AGAIN = "run 'kubewright adopt' again"


def adopt(
    host: Annotated[
        str | None, typer.Argument(metavar="[HOST]", help="With no config: a master, from which one is written.")
    ] = None,
    file: ConfigFile = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Go on without asking.")] = False,
    user: Annotated[str | None, typer.Option("--user", help="The SSH user for HOST.")] = None,
    port: Annotated[int | None, typer.Option("--port", help="The SSH port of HOST.")] = None,
    key: Annotated[Path | None, typer.Option("--key", metavar="FILE", help="The private key for HOST.")] = None,
) -> None:
    """Take over the live cluster on the listed hosts: kubeadm's, k8s-installer's, or one whose state is lost."""
    given = {"user": user, "port": port, "privateKeyPath": key and str(key.expanduser().resolve())}
    login = {name: value for name, value in given.items() if value is not None}
    if login and not host:
        raise InputError("--user, --port and --key are for HOST\n  Next: set the login under 'ssh' in the config")
    try:
        workspace.check_program()
    except InputError:
        raise InputError(
            "this folder's program has a config of its own, which this command cannot edit\n"
            "  Next: adopt the cluster in a project from 'kubewright new', then move that config into your program"
        ) from None
    if host:
        write_config(file or Path(DEFAULT_FILE), host, login)
    job = Job(file)
    if job.config.join:
        raise InputError("a stack of workers has no cluster to adopt\n  Next: run 'kubewright wipe' on them, then 'up'")
    site = Site(job.config, job.file.parent)
    if job.deployed and job.built:
        _go_on(job, job.deployed, yes)
    else:
        order = _take_over(job, site, yes)
        run_pulumi("up", again=_AGAIN, environment={TRUST_STATE: order.cluster, **order.environment})
    _finish(site, job)


def _take_over(job: Job, site: Site, yes: bool) -> Order:
    if job.config.rotation.stages():
        raise InputError("the config sets 'rotation', but this stack has begun none\n  Next: take that key out")
    load_release(job.config)
    wait_for = site.session.wait_for
    live = wait_for(site.read())
    if half := [host.name for host in live.hosts if host.cut_off]:
        confirm(
            f"A run has begun to move {half[0]}. If that run is over, the host's old files are put back first.", yes
        )
    takeover = wait_for(Takeover.of(site, live))
    fitting = Fitting(job, takeover.live)
    wait_for(takeover.check(fitting.spec))
    differing = wait_for(takeover.differing(fitting.spec))
    confirm(report(takeover.live, takeover.order.keyring, fitting, job.file, differing), yes)
    # First, so that a project which cannot be made stops the run before any host has changed.
    job.prepare_stack()
    start_afresh()
    wait_for(takeover.run(fitting.save(), has_secrets=job.has_secrets))
    return takeover.order


def _go_on(job: Job, deployed: Deployed, yes: bool) -> None:
    """After a run that was cut off in its `up`."""
    deployed.refuse_if_behind()
    if not deployed.of("guard") or "kubeconfig" not in deployed.outputs:
        job.confirm_wipes(yes=False)
        confirm("This stack holds part of the cluster. Going on with 'pulumi up'.", yes)
        recover_up()
        run_pulumi("up", again=_AGAIN)


def _finish(site: Site, job: Job) -> None:
    deployed = Deployed.load()
    # These are the masters' logins, and those of etcd's own hosts.
    hosts = [site.session.host(login, deployed.id) for login in deployed.of("etcd")[0]["connections"].values()]
    site.session.wait_for(gather(host.run("remove the CAs' keys", sh.adopt.drop_spare_keys()) for host in hosts))
    lost = [f"{name}-ca" for name in keys.keyless(deployed.keyring)]
    if lost or job.overlay.get("rotation") or deployed.of("rotation"):
        rotate(lost, hurry=True)
    recover_up()
    print(
        "This stack holds the cluster. Next: run 'kubewright verify' and 'kubewright backup'.\n"
        f"Then delete {SAVED} on each host: it holds keys and a copy of etcd's data."
    )
