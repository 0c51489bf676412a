"""FSAE with no options, on every data set. Run `python -m benchmarks.fsae_defaults DATA_DIR`."""

from benchmarks.common import BUNDLED_SETS, SMALL_SETS, arguments, load
from benchmarks.fsae_common import compare, print_results, random_splits


def main() -> None:
    given = arguments(__doc__, splits=5)

    def results(name: str) -> dict[str, list[float]]:
        splits = random_splits(*load(given.data, name), lambda size: (size + 1) // 2, given.splits)
        return compare(splits, with_plain=False)

    print(
        f"Default options, half of each class for training, {given.splits} splits; 1-NN accuracy in percent\n"
    )
    names = (*BUNDLED_SETS, *SMALL_SETS, "COIL100", "PIE_32x32")
    print_results("data", ((name, results(name)) for name in names))


if __name__ == "__main__":
    main()
