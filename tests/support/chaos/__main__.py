import argparse
import itertools
import json
import signal
import sys
from contextlib import closing
from pathlib import Path

from kubewright.lab import machine
from kubewright.model.errors import KubewrightError
from support.chaos import report
from support.chaos.campaign import Campaign
from support.chaos.schedule import schedule


def numbers(text):
    """As in 3,7-9."""
    spans = [word.split("-", 1) for word in text.split(",")]
    found = {number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)}
    if min(found) < 1:
        raise ValueError(text)
    return found


def count(text):
    return numbers(f"1-{int(text)}")


def main():
    parser = argparse.ArgumentParser(prog="chaos")
    parser.add_argument("report", type=Path, help="the JSON file; results and logs go into a folder beside it")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--runs", type=count, required=True)
    slices = parser.add_mutually_exclusive_group()
    slices.add_argument("--only", type=numbers, help="these runs instead, such as 7 or 7,10-12")
    slices.add_argument("--rounds", type=numbers, help="these rounds instead")
    options = parser.parse_args()
    field, wanted = "round" if options.rounds else "number", options.rounds or options.only or options.runs
    runs = itertools.takewhile(lambda run: getattr(run, field) <= max(wanted), schedule(options.seed))
    try:
        machine.check()
    except KubewrightError as error:
        sys.exit(str(error))
    # So that the lab is taken down and its disks are unmounted.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))

    folder, has_failed = options.report.resolve().with_suffix("") / f"seed-{options.seed}", False
    print(report.HEADING, flush=True)
    with closing(Campaign(folder)) as campaign:
        for run in (run for run in runs if getattr(run, field) in wanted):
            result = campaign.perform(run)
            with (folder / "results.jsonl").open("a+") as results:
                print(json.dumps(result), file=results)
                results.seek(0)
                total = report.summary(options.seed, list(map(json.loads, results)))
            options.report.write_text(json.dumps(total, indent=2) + "\n")
            print(report.row(result), flush=True)
            if result["verdict"] != "passed":
                has_failed = True
                print(f"\n{result.get('error', 'The operation ended before the fault, each time.')}")
                print(
                    f"  Logs: {result['logs']}\n  Again: make chaos SEED={options.seed} ONLY={run.number}\n", flush=True
                )
    print(f"\nOf this seed, {total['passed']} of {total['runs']} runs have passed, in {total['seconds']} s.")
    print(f"See {options.report}.")
    return has_failed


sys.exit(main())
