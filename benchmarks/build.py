"""What the checks add to `dbt build` on 200 generated models. Run it with `make bench`."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Command, median_seconds

BIN = Path(sys.executable).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds large/generate.py")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        plain, governed = Path(scratch, "plain"), Path(scratch, "governed")
        generate = [sys.executable, args.data / "large/generate.py", "--models", "200", "--out", plain]
        subprocess.run(generate, check=True, stdout=subprocess.DEVNULL)
        shutil.copytree(plain, governed)
        # Report-only, because a model that is stopped would make the build shorter.
        subprocess.run([BIN / "weir", "init"], cwd=governed, check=True, stdout=subprocess.DEVNULL)
        commands = {folder.name: Command([BIN / "dbt", "build"], folder) for folder in (plain, governed)}
        median_seconds(commands, 1)
        without, with_weir = median_seconds(commands, args.rounds).values()
    print("\n`dbt build` of 200 generated models, after a first build")
    print(f"  {without:.1f} s without weir and {with_weir:.1f} s with it: {with_weir / without - 1:+.1%}")


if __name__ == "__main__":
    main()
