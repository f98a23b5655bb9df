"""Write down predictions before measuring: `python -m validation.predict SET`."""

import json
import sys

import smsim
from validation.scoring import HERE


def main(name: str) -> None:
    paths = sorted((HERE / name / "launches").glob("*.json"))
    cycles = {path.stem: smsim.simulate(smsim.load(path)).cycles for path in paths}
    (HERE / name / "predicted.json").write_text(json.dumps(cycles, indent=0) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
