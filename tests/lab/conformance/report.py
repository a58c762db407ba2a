"""From ginkgo's reports to the lists in build/conformance.json."""


def specs(report):
    """By name, those in a ginkgo JSON report that its filters chose."""
    found = [spec for suite in report for spec in suite["SpecReports"] or [] if spec["LeafNodeType"] == "It"]
    return {" ".join([*(spec["ContainerHierarchyTexts"] or []), spec["LeafNodeText"]]): spec for spec in found}


def chosen(dry_run):
    return sorted(name for name, spec in specs(dry_run).items() if spec["State"] == "passed")


def summary(names, report, lacks):
    """`lacks` gives the reason for each test that cannot run here. Any other that did not pass has failed."""
    ran = specs(report)
    result = {"passed": [], "failed": [], "notRun": [], "reasons": {}}
    for name in names:
        spec = ran.get(name, {})
        if spec.get("State") == "passed":
            result["passed"].append(name)
        elif name in lacks:
            result["notRun"].append(name)
            result["reasons"][name] = lacks[name]
        else:
            result["failed"].append(name)
            result["reasons"][name] = spec.get("Failure", {}).get("Message", "it was never started")[:2000]
    return result
