"""The paper's Table 1: COIL100 on the authors' splits. Run `python -m benchmarks.fsae_coil DATA_DIR`."""

from benchmarks.common import arguments
from benchmarks.fsae_common import accuracy, coil_splits, compare, fsae, print_results

PAPER = {20: 94.12, 40: 93.82, 60: 91.97, 80: 89.68, 100: 86.75}
LAYERS = ("--layers", "300,200,100")
PAPER_RECIPE = {"paper recipe": ("--recipe", "paper"), "its AE+FS": ("--recipe", "paper", "--lambda", 0)}
RECIPE_SPLITS = 5


def main() -> None:
    given = arguments(__doc__, splits=15)
    few = min(given.splits, RECIPE_SPLITS)

    def results(objects: int) -> dict[str, list[float]]:
        recipes = {
            name: [
                accuracy(fsae(split, *LAYERS, *options), split)
                for split in coil_splits(given.data, objects, few)
            ]
            for name, options in PAPER_RECIPE.items()
        }
        splits = coil_splits(given.data, objects, given.splits)
        return {"paper, quoted": [PAPER[objects]], **compare(splits, *LAYERS), **recipes}

    title = f"COIL100, {given.splits} splits ({few} for the paper recipe); 1-NN accuracy in percent"
    print_results(title, "objects", ((objects, results(objects)) for objects in PAPER))


if __name__ == "__main__":
    main()
