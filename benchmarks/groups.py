"""Which public sets have repeat scans by the finder, and what finding them does to the reported score.

python benchmarks/groups.py [SET ...]
"""

import sys

from nearplane.groups import add_groups
from nearplane.params import AutoParams
from nearplane.training import train
from public_data import list_sets, read_set


def main(names: list[str]) -> None:
    print("| set | rows | groups | from | cross-validation, without finding and with |\n" + "| --- " * 5 + "|")
    for name in list_sets(names):
        if (found := add_groups(data := read_set(name))).groups is not None:
            runs = (train(data, AutoParams(), find_groups=find) for find in (False, True))
            scores = (f"{run.metrics['cross_validation']['accuracy']:.1%}" for run in runs)
            change = "the same" if found.groups_from == ("copies",) else ", ".join(scores)
            sources = ", ".join(found.groups_from)
            print(f"| {name} | {len(data.rows)} | {len(set(found.groups))} | {sources} | {change} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["field", "suite"])
