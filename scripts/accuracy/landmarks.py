"""Score the landmark route beside the exact one, on each NAME.bed with a NAME.labels.tsv."""

import argparse
from pathlib import Path

import numpy as np

import ships_cli

LANDMARKS = (None, 500, 200, 100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print("PANEL", *(count or "EXACT" for count in LANDMARKS), sep="\t")
    scores = []
    for labels in sorted(parser.parse_args().folder.glob("*.labels.tsv")):
        prefix = str(labels).removesuffix(".labels.tsv")
        results = [
            ships_cli.cluster(
                prefix, labels=labels, route="landmarks" if count else "exact", landmarks=count
            )
            for count in LANDMARKS
        ]
        scores.append([result.comparison.ari for result in results])
        cells = (f"{result.k} / {result.comparison.ari:.3f}" for result in results)
        print(Path(prefix).name, *cells, sep="\t")
    print("mean", *(f"{mean:.3f}" for mean in np.mean(scores, axis=0)), sep="\t")


if __name__ == "__main__":
    main()
