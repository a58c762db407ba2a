"""`kubewright rotate`: takes keys through their stages, by setting each in the stack's config and running `up`."""

import time
from typing import Annotated

import typer
from pydantic.alias_generators import to_snake

from kubewright.cli.commands.k8s_installer import Job
from kubewright.cli.commands.plan import current_plan
from kubewright.cli.commands.resume import recover_up
from kubewright.cli.stack import workspace
from kubewright.cli.stack.running import run_pulumi
from kubewright.cli.stack.state import Deployed, ask_pulumi
from kubewright.config.reading.loading import CLUSTER_KEY
from kubewright.model.errors import InputError, KubewrightError
from kubewright.model.pki.rotation import AUTHORITIES, KUBERNETES_CA, STAGES, TITLES

_NAMES = {to_snake(key).replace("_", "-"): key for key in TITLES}
_DOES = {"trust": "trusting both", "reissue": "changing over to the new", "drop": "dropping the old"}
_PAUSE = 130
"""Seconds between stages. Each time that a Kubernetes client loses its watch, it waits twice as long to list anew,
up to a minute. It forgets that after two minutes (client-go's reflector)."""


def rotate(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY]...", help=f"{', '.join(_NAMES)}, or all. None: go on with those under way."),
    ] = None,
    hurry: Annotated[
        bool, typer.Option("--hurry", help="Do not pause between stages. New pods may then wait a minute to start.")
    ] = False,
) -> None:
    """Replace CAs and keys without downtime: trust both, reissue, drop the old. Run it again to resume."""
    asked = _keys(names or [])
    try:
        workspace.check_program()
    except InputError:
        raise InputError(
            "this folder's program has a config of its own, which this command cannot edit\n"
            "  Next: set the key in its 'rotation' to trust, reissue and drop in turn, with a 'pulumi up' for each"
        ) from None
    deployed = Deployed.load()
    deployed.refuse_if_behind()
    authorities, job = deployed.of("authorities")[0], Job(None, deployed)
    ours: dict[str, str] = job.overlay.get("rotation") or {}
    for key, stage in job.config.rotation.stages().items():
        if key not in ours and stage != "drop":
            raise InputError(
                f"rotation.{key} is set in {job.file}\n  Next: go on there, one stage for each 'pulumi up'"
            )
    held = authorities.get("rotation", {})
    # A `drop` may have been left in the config long ago. To name its key is to ask for a new one, not for that.
    dropped = {key for key, stage in ours.items() if stage == held.get(key) == "drop"}
    anew = [key for key in asked if key in dropped or key not in ours]
    if anew and dropped != set(ours):
        advice = f"finish that with 'kubewright rotate', then rotate {_titles(anew)}"
        raise InputError(f"a rotation of {_titles(list(ours))} is under way\n  Next: {advice}")
    # The last `up` runs with the stage already out of the config, and deletes this record at its end.
    closing = [] if job.config.rotation.stages() else _only_dropped(deployed)
    pause = 0 if hurry else _PAUSE
    if ours or closing:
        job.confirm_wipes(yes=False)
        recover_up()
    if closing:
        _up(refresh=True)
    if ours:
        # From state: the config is a stage ahead of it where that stage was refused.
        reached = {key: held.get(key, "trust") if stage != "trust" else stage for key, stage in ours.items()}
        _run(reached, pause, refresh=True)
    if anew or not (ours or closing):
        _check_start(anew, authorities.get("own", {}))
        _run(dict.fromkeys(anew, "trust"), pause, refresh=False)
    keys = anew or list(ours) or closing
    print(f"The rotation of {_titles(keys)} is finished. Next: take a new backup with 'kubewright backup'.")
    if KUBERNETES_CA in keys:
        print("Every kubeconfig from before it is void. Get a new one with 'kubewright kubeconfig --merge'.")


def _only_dropped(deployed: Deployed) -> list[str]:
    stages: dict[str, str] = next((one.get("rotation", {}) for one in deployed.of("rotation")), {})
    return list(stages) if set(stages.values()) == {"drop"} else []


def _keys(names: list[str]) -> list[str]:
    for name in names:
        if name not in (*_NAMES, *TITLES, "all"):
            raise InputError(f"no key is named {name}\n  Next: name one of {', '.join(_NAMES)}, or all")
    return [key for name, key in _NAMES.items() if {name, key, "all"} & {*names}]


def _titles(keys: list[str]) -> str:
    *first, last = (TITLES[key] for key in keys)
    return f"{', '.join(first)} and {last}" if first else last


def _check_start(keys: list[str], own: dict[str, object]) -> None:
    if not keys:
        raise InputError(f"no rotation is under way\n  Next: name one of {', '.join(_NAMES)}, or all")
    for key in keys:
        if AUTHORITIES.get(key) in own:
            advice = f"change its entry in 'authorities', and set rotation.{key} to trust, reissue and drop in turn"
            raise InputError(f"{TITLES[key]} is your own\n  Next: {advice}")
    plan = current_plan()
    if plan.refusals:
        raise KubewrightError("\n".join(["the preview failed, so no rotation was begun:", *plan.refusals]))
    if plan.changes:
        raise KubewrightError(
            "the stack has other changes waiting, which a rotation would apply too\n"
            "  Next: see them with 'kubewright plan', and run 'pulumi up' first"
        )


def _run(stages: dict[str, str], pause: int, *, refresh: bool) -> None:
    for stage in STAGES:
        if not (keys := [key for key, start in stages.items() if STAGES.index(start) <= STAGES.index(stage)]):
            continue
        print(f"Stage {STAGES.index(stage) + 1} of 3, {_DOES[stage]}: {_titles(keys)}.", flush=True)
        now = stages | dict.fromkeys(keys, stage)
        pairs = [word for key in now for word in ("--plaintext", f"{CLUSTER_KEY}.rotation.{key}={now[key]}")]
        ask_pulumi("config", "set-all", "--path", *pairs)
        _up(refresh)
        refresh = False
        if pause and stage != STAGES[-1]:
            print(f"Pausing for {pause} s, so that the API's clients catch up. --hurry skips this.", flush=True)
            time.sleep(pause)
    ask_pulumi("config", "rm", "--path", f"{CLUSTER_KEY}.rotation")
    _up(refresh=False)


def _up(refresh: bool) -> None:
    run_pulumi("up", *(["--refresh"] if refresh else []), again="run 'kubewright rotate'")
