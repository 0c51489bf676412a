"""FSAE with no options, on the small sets. Run `python -m benchmarks.fsae_defaults DATA_DIR`."""

from benchmarks.common import arguments, load
from benchmarks.fsae_common import compare, print_results, random_splits

SETS = ("wine", "breast_cancer", "musk", "warpAR10P", "pixraw10P", "TOX-171", "GLIOMA", "ORL")


def main() -> None:
    given = arguments(__doc__, splits=5)

    def results(name: str) -> dict[str, list[float]]:
        splits = random_splits(*load(given.data, name), lambda size: (size + 1) // 2, given.splits)
        return compare(splits)

    title = f"Default options, half of each class for training, {given.splits} splits; 1-NN accuracy, %"
    print_results(title, "data", ((name, results(name)) for name in SETS))


if __name__ == "__main__":
    main()
