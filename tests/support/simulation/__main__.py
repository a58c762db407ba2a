import argparse
import gc
import sys
import time
from collections import Counter

from support.simulation.schedule import play, simulating

_SHOWN = 3


def main():
    parser = argparse.ArgumentParser(prog="simulation")
    parser.add_argument("--seed", type=int, required=True, help="the first")
    parser.add_argument("--runs", type=int, required=True, help="with 1, the history is printed in any case")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    gc.set_threshold(50_000, 20, 100)

    counts, failed = Counter(), {}
    with simulating():
        for seed in range(options.seed, options.seed + options.runs):
            try:
                story, violation = play(seed)
            except Exception as error:
                error.add_note(f"Again: make simulate SEED={seed} RUNS=1")
                raise
            counts += story.counts
            if violation:
                failed[seed] = violation
            if options.runs == 1 or (violation and len(failed) <= _SHOWN):
                print(f"Seed {seed}:", *story.history, f"=> {violation or 'passed'}", sep="\n  ")
                print(f"  Again: make simulate SEED={seed} RUNS=1\n", flush=True)
    for name, count in sorted(counts.items()):
        print(f"{count:>9} {name}")
    for seed, violation in failed.items():
        print(f"Seed {seed}: {violation}")
    print(f"{options.runs - len(failed)} of {options.runs} schedules passed, in {time.process_time():.0f} CPU seconds.")
    return bool(failed)


sys.exit(main())
