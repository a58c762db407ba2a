"""The table and the JSON file."""

from collections import Counter

_ROW = "{:>3} {:>5}  {:<26} {:<8} {:<18} {:<34} {:<11} {:>6} {:>7}  {}"
HEADING = _ROW.format("run", "round", "operation", "hosts", "fault", "after", "it", "writes", "seconds", "verdict")


def row(result):
    plan, strikes = result["plan"], result["strikes"]
    operation = ", ".join(filter(None, (plan["key"] or plan["operation"], plan["twist"])))
    sizes = {
        key[0]: max(len(plan[side][key]) for side in ("before", "after")) for key in ("masters", "workers", "etcd")
    }
    hosts = " ".join(f"{size}{role}" for role, size in sizes.items() if size)
    faults = ", ".join(f"{one['fault']} {one['host'] or ''}".strip() for one in strikes)
    marks = ", ".join(one["mark"].replace("invocation:", "run ").replace(".service", "") for one in strikes)
    figures = result.get("outcome", ""), result.get("writes", ""), round(result["seconds"]["total"])
    return _ROW.format(plan["number"], plan["round"], operation, hosts, faults, marks, *figures, result["verdict"])


def summary(seed, results):
    """A run that was done twice counts twice."""
    verdicts = Counter(result["verdict"] for result in results)
    passed = [result for result in results if result["verdict"] == "passed"]
    return {
        "seed": seed,
        "runs": len(results),
        **{verdict: verdicts[verdict] for verdict in ("passed", "failed", "missed")},
        "operations": Counter(result["plan"]["operation"] for result in passed),
        "twists": Counter(result["plan"]["twist"] or "none" for result in passed),
        "faults": Counter(one["fault"] for result in passed for one in result["strikes"]),
        "outcomes": Counter(result["outcome"] for result in passed),
        "seconds": round(sum(result["seconds"]["total"] for result in results)),
        "results": results,
    }
