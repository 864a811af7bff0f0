"""Stores the modules that are missing, and records what was added to the public interfaces.

It never drops a fact: `make record-interface` fails, and records nothing, if one is no longer true.
"""

import sys

import stored_files
from surfaces import SURFACES, broken, record_of, unrecorded


def main():
    stored_files.store_missing()
    now = {name: surface() for name, surface in SURFACES.items()}
    if lost := [f"  {name}: {fact}" for name in now for fact in broken(name, now[name])]:
        sys.exit("\n".join(["These were promised, and are no longer true:", *lost]))
    for name, facts in now.items():
        for fact in unrecorded(name, facts):
            print(f"{name}: {fact}")
        record_of(name).write_text("".join(f"{fact}\n" for fact in sorted(facts)))


if __name__ == "__main__":
    main()
