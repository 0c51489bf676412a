"""The paper's Table 1: COIL100 on the authors' splits. Run `python -m benchmarks.fsae_coil DATA_DIR`."""

from benchmarks.common import arguments
from benchmarks.fsae_common import coil_splits, compare, print_results

PAPER = {20: 94.12, 40: 93.82, 60: 91.97, 80: 89.68, 100: 86.75}


def main() -> None:
    given = arguments(__doc__, splits=20)

    def results(objects: int) -> dict[str, list[float]]:
        splits = coil_splits(given.data, objects, given.splits)
        return {"paper": [PAPER[objects]], **compare(splits, "--layers", "300,200,100")}

    title = f"COIL100, --layers 300,200,100, {given.splits} splits; 1-NN accuracy in percent"
    print_results(title, "objects", ((objects, results(objects)) for objects in PAPER))


if __name__ == "__main__":
    main()
