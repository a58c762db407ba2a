"""Asks hosts for their facts, all at once, and changes nothing."""

import asyncio

from kubewright.model import checks
from kubewright.model.checks import Problem
from kubewright.model.errors import NodeError
from kubewright.model.facts import Facts
from kubewright.model.requirements import Candidate, Requirements
from kubewright.remote.host import Call, Host


async def gather_facts(host: Host, folders: list[str]) -> Facts:
    calls: list[Call] = [
        ("facts",),
        ("tools", *checks.TOOLS),
        ("folders", *folders),
        ("marks", *checks.FOREIGN_MARKS),
        ("units", *checks.FOREIGN_UNITS),
    ]
    return Facts.parse(await host.run("gather facts", calls, script="facts"))


async def survey(
    hosts: list[Host], nodes: dict[str, Candidate], needs: Requirements, cluster: str | None
) -> tuple[dict[str, Facts], list[Problem]]:
    facts: dict[str, Facts] = {}
    problems: list[Problem] = []

    async def examine(host: Host) -> None:
        node = nodes[host.name]
        try:
            facts[host.name] = await gather_facts(host, needs.folders(node))
        except NodeError as error:
            problems.append(Problem(host.name, error.step, error.cause, error.advice))
        else:
            problems.extend(checks.judge(host.name, node, facts[host.name], needs, cluster))

    await asyncio.gather(*(examine(host) for host in hosts))
    return facts, sorted([*problems, *checks.duplicates(facts)], key=lambda problem: problem.node)
