"""The paper's Table 3: CMU PIE on random splits. Run `python -m benchmarks.fsae_pie DATA_DIR`."""

from benchmarks.common import arguments, load
from benchmarks.fsae_common import compare, print_results, random_splits

PAPER = {5: 72.43, 10: 85.26, 20: 91.93, 30: 94.47, 40: 95.73, 50: 96.48, 60: 96.79}


def main() -> None:
    given = arguments(__doc__, splits=3)
    x, y = load(given.data, "PIE_32x32")

    def results(per_class: int) -> dict[str, list[float]]:
        splits = random_splits(x, y, lambda _: per_class, given.splits)
        return {"paper, quoted": [PAPER[per_class]], **compare(splits, "--layers", 1500)}

    title = f"PIE, --layers 1500, {given.splits} splits; 1-NN accuracy in percent"
    print_results(title, "per class", ((per_class, results(per_class)) for per_class in PAPER))


if __name__ == "__main__":
    main()
