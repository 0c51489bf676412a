import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.io import loadmat
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from featsel.compute.memory import limited_to, memory_limit
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Block, RowBlocks, in_memory
from featsel.errors import FeatselError, UsageError
from featsel.fsae import train as fsae
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.transform import transform


def train(data, **settings):
    return fsae.train(data, FsaeSettings(**settings))


def in_blocks(x, rows=37):
    parts = [x[start : start + rows] for start in range(0, x.shape[0], rows)]
    return RowBlocks(tuple(Block(part.shape[0], part.copy) for part in parts), x.shape[1])


def peak_memory(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def score(accuracy):
    return lambda model, known, new: accuracy(transform(model, known), transform(model, new))


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_joint_training_beats_selection_from_a_plain_auto_encoder(planted, score, accuracy, recipe):
    known, new = planted(d=40, loudness=3), planted(d=40, loudness=3, seed=1)
    options = {"recipe": recipe, "layers": (6,), "scale": "center" if recipe == "tuned" else None}
    joint, plain = (score(train(known, lam=lam, **options), known, new) for lam in (None, 0))
    assert joint > 0.93 and joint > max(plain, accuracy(known, new)) + 0.05


def test_mixed_units_change_nothing(planted, score):
    known, new = (
        replace(each, x=each.x * 10.0 ** (np.arange(20) % 9 - 4) + 1e4)
        for each in (planted(), planted(seed=1))
    )
    model = train(known)
    assert model.params["scale"] == "standard" and score(model, known, new) > 0.95


def test_classes_that_no_line_separates_survive(score):
    def rings(seed):
        random, labels = np.random.default_rng(seed), np.arange(200) % 2
        angles = random.uniform(0, 2 * np.pi, 200)
        x = np.column_stack([np.cos(angles), np.sin(angles)]) * (1 + labels[:, None])
        return Dataset(x + random.normal(0, 0.1, x.shape), labels=labels)

    assert score(train(rings(0)), rings(0), rings(1)) > 0.97


@pytest.mark.parametrize(
    "options", [{}, {"layers": (12, 6)}, {"recipe": "paper", "layers": (8, 4), "lam": 1}]
)
def test_scores_find_the_planted_columns(planted, options):
    data = planted(n=300)
    data.x[:, 10] = 7
    scores = train(data, **options).feature_scores
    assert set(np.argsort(-scores)[:4]) == {0, 1, 2, 3}
    assert scores[10] == 0 and scores.sum() == pytest.approx(1)


def test_without_labels_clusters_come_closer_together(planted):
    data = planted(n=300, loudness=0.8)

    def spread_within(**options):
        output = transform(train(replace(data, labels=None), **options), data).x
        return (
            np.mean([output[data.labels == label].var(axis=0).sum() for label in range(3)])
            / output.var(axis=0).sum()
        )

    assert spread_within(layers=(6,)) < 0.8 * spread_within(layers=(6,), lam=0, keep=1, output_scale="none")


def test_unlabelled_rows_serve_reconstruction(planted, score):
    data = planted(n=300)
    labelled = np.arange(300) < 60
    model = train(replace(data, labels=np.where(labelled, data.labels, np.nan)), batch_size=100)
    assert "240 rows without a label" in model.notes[0] and model.samples == 300
    np.testing.assert_allclose(model.projection.scaling.offset, data.x.mean(axis=0))
    assert score(model, data.keep_rows(labelled), planted(seed=1)) > 0.9


def test_what_is_named_is_kept(planted):
    named = {"graph": "class-means", "scale": "minmax", "output_scale": "unit-rows", "criterion": "fisher"}
    model = train(planted(), layers=(10, 4), keep=0.3, lam=0.25, **named)
    assert model.params.items() >= {**named, "lambda": 0.25, "layers": [10, 4]}.items() and model.chosen == ()
    output = transform(model, planted())
    assert output.x.shape == (150, 4) and output.x.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(output.x, axis=1), 1, rtol=1e-5)


def test_paper_recipe_is_the_printed_network(planted):
    data = planted()
    model = train(data, recipe="paper", layers=(8, 6), lam=0.1)
    values, expected = (data.x - data.x.min(axis=0)) / np.ptp(data.x, axis=0), []
    for layer in model.network.layers:
        values = 1 / (1 + np.exp(-values @ layer.weights - layer.bias))[:, layer.selected]
        expected.append(values)
    np.testing.assert_allclose(transform(model, data).x, np.hstack(expected), atol=1e-5)
    np.testing.assert_allclose(transform(model, data, layer=2).x, expected[1], atol=1e-5)
    assert min(model.history["step"]) < 0 < max(model.history["step"])


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize("hold", [sparse.csr_array, in_blocks, lambda x: in_blocks(sparse.csr_array(x))])
def test_sparse_and_streamed_rows_give_the_dense_result(planted, recipe, hold):
    data = planted()
    data = replace(data, x=np.maximum(data.x, 0))
    held = replace(data, x=hold(data.x))
    outputs = []
    for each in (data, held):
        output = transform(train(each, recipe=recipe, layers=(8, 4), lam=0.1, batch_size=64), each).x
        output = output.load() if isinstance(output, RowBlocks) else output
        outputs.append(np.linalg.norm(output - output[0], axis=1))
    np.testing.assert_allclose(*outputs, atol=0.01)


def test_rows_beyond_memory_are_streamed(planted, score):
    def read(seed):
        return planted(n=1500, d=50, seed=seed).x

    blocks = RowBlocks(tuple(Block(1500, partial(read, seed)) for seed in range(40)), 50)
    data, models = Dataset(blocks, labels=np.arange(60_000) % 3), []
    token = memory_limit.set(8 * 2**20)
    try:
        peak = peak_memory(lambda: models.append(train(data, layers=(10,), lam=1, steps=8, batch_size=200)))
    finally:
        memory_limit.reset(token)
    assert peak < 60_000 * 50 * 8 * 0.75
    assert score(models[0], planted(d=50, seed=50), planted(d=50, seed=51)) > 0.95


@pytest.mark.parametrize("options", [{}, {"recipe": "paper", "layers": (2,), "steps": 0}])
def test_wide_data_needs_no_square_matrix(planted, options):
    data = planted(n=12, d=20_000)
    assert peak_memory(lambda: transform(train(data, lam=1, **options), data)) < 12 * data.x.nbytes


def test_sparse_data_is_never_filled_in():
    x = sparse.random_array((100, 100_000), density=0.0005, format="csr", rng=np.random.default_rng(0))
    data = Dataset(x, labels=np.arange(100) % 2)
    model = train(data, layers=(4,), lam=1, scale="standard", output_scale="none", graph="neighbors")
    assert peak_memory(lambda: transform(model, data)) < 100 * 100_000 * 8 / 10


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize(
    "x, labels",
    [
        ([[0.0], [1.0]], None),
        ([[0, 1], [1, 3], [2, 2]], [0, 0, 1]),
        ([[0, 5], [0, 5], [1, 5], [1, 5], [1, 5]], [0, 0, 1, 1, 1]),
        ([[1, 2]] * 7 + [[3, 4]] * 3, None),
        ([[1, 2], [3, 4]] * 4, [0, 0, 1, 1] * 2),
        ([[1e150, 1e-150], [2e150, 3e-150], [4e150, 0], [0, 1e-150]], [0, 0, 1, 1]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_finite_output(recipe, x, labels):
    data = Dataset(np.array(x), labels=labels and np.array(labels))
    model = train(data, recipe=recipe, layers=(5, 2), lam=0.1)
    far = Dataset(np.vstack([data.x, np.full(data.n_features, 1e155)]))
    assert np.isfinite(transform(model, far).x).all() and np.isfinite(model.feature_scores).all()


@pytest.mark.parametrize(
    "settings, error, message",
    [
        ({"layers": (10, 0)}, UsageError, "--layers"),
        ({"keep": 0}, UsageError, "--keep"),
        ({"lam": float("nan")}, UsageError, "--lambda"),
        ({"criterion": "laplacian", "graph": "class-means"}, UsageError, "does not go with"),
        ({"steps": 0, "batch_size": 64}, UsageError, "no effect"),
        ({"layers": (10**7, 10**7)}, FeatselError, r"needs .*iB of memory, and .* is available"),
        ({"lam": 1e300}, FeatselError, "diverged"),
    ],
)
def test_refusals(planted, settings, error, message):
    with pytest.raises(error, match=message):
        train(planted(), **settings)


def test_fisher_refuses_labels_that_are_not_classes(planted):
    with pytest.raises(FeatselError, match="needs labels"):
        train(replace(planted(), labels=None), criterion="fisher")
    with pytest.raises(FeatselError, match=r"distinct.*--criterion laplacian"):
        train(replace(planted(), labels=np.arange(150)))
    assert "most labels occur once" in train(replace(planted(), labels=np.arange(150) % 140), lam=1).notes[0]


def test_progress_shows_the_layer_the_error_and_gamma(planted):
    calls = []
    fsae.train(planted(), FsaeSettings(layers=(8, 4)), lambda *call: calls.append(call))
    assert calls[-1][:2] == ("training", 1) and set(calls[-1][2]) == {"reconstruction", "γ"}


def test_coil_beats_the_papers_figure_for_20_objects(shared, score):
    file, rows = (
        loadmat(shared("data/COIL100.mat")),
        loadmat(shared("data/COIL100_fsae_splits.mat"))["trainIdx"],
    )
    data = Dataset(file["fea"][:1440], labels=file["gnd"].ravel()[:1440])
    scores = []
    for split in rows[:2]:
        is_training = np.isin(np.arange(1, 1441), split[:200])
        known, new = data.keep_rows(is_training), data.keep_rows(~is_training)
        scores.append(score(train(known, layers=(300, 200, 100), lam=1), known, new))
    assert np.mean(scores) > 0.9412


def test_no_direction_is_dropped_where_every_one_counts(score, accuracy):
    random, labels = np.random.default_rng(0), np.arange(300) % 100
    centers = random.standard_normal((100, 20))
    known, new = (Dataset(random.normal(centers[labels], 0.8), labels=labels) for _ in range(2))
    assert score(train(known), known, new) > accuracy(known, new) - 0.02


def checkers(seed, n=600):
    """Only the product of the first three columns tells the class."""
    x = np.random.default_rng(seed).uniform(-1, 1, (n, 8))
    return Dataset(x, labels=(x[:, :3].prod(axis=1) > 0).astype(int))


def test_training_learns_what_the_start_cannot_and_converges(score):
    known, new = checkers(0), checkers(1)
    model = train(known)
    assert score(model, known, new) > max(0.85, score(train(known, steps=0), known, new) + 0.05)
    assert set(np.argsort(-model.feature_scores)[:3]) == {0, 1, 2}
    assert model.held_out["output"] > model.held_out["raw"]
    history = {key: np.array(series) for key, series in model.history.items()}
    errors, gammas = history["reconstruction"][history["layer"] == 1], history["gamma"][history["layer"] == 2]
    assert np.diff(errors).max() < 0.02 and errors[-1] < 0.1 and gammas[-1] < 0.6 * gammas[0]


@pytest.mark.parametrize("is_spread", [False, True])
def test_a_signal_of_little_variance_is_kept(score, is_spread):
    turn = np.linalg.qr(np.random.default_rng(9).standard_normal((340, 340)))[0] if is_spread else np.eye(340)

    def faint(seed, n):
        random, labels = np.random.default_rng(seed), np.arange(n) % 2
        x = random.standard_normal((n, 340))
        x[:, 5] = 0.01 * (labels + 0.1 * x[:, 5])
        return Dataset(x @ turn, labels=labels)

    known = faint(0, 800)
    assert score(train(known, scale="center", steps=20), known, faint(1, 100)) > 0.97


def test_noise_earns_no_direction_and_no_held_out_score():
    random = np.random.default_rng(0)
    model = train(Dataset(random.standard_normal((700, 320)), labels=np.arange(700) % 2), steps=40)
    assert model.projection.width == 300 and model.held_out["output"] < 0.62


def test_copies_of_a_row_are_held_out_together():
    random = np.random.default_rng(0)
    data = Dataset(random.standard_normal((150, 10)).repeat(2, axis=0), labels=np.arange(300) // 2 % 2)
    held_out = train(data, steps=20).held_out
    assert held_out["output"] < 0.7 and held_out["raw"] < 0.7


def test_scores_follow_the_labels_and_not_the_variance():
    random, labels = np.random.default_rng(0), np.arange(120) % 2
    x = random.standard_normal((120, 400))
    x[:, :10] += 1.5 * labels[:, None]
    x[:, -40:] *= 4
    real, shuffled = (
        set(
            np.argsort(-train(Dataset(x, labels=each), scale="center", steps=30).feature_scores)[:10].tolist()
        )
        for each in (labels, random.permutation(labels))
    )
    assert len(real & set(range(10))) >= 9 and len(real & shuffled) <= 2


@pytest.mark.parametrize("recipe, least", [("tuned", 0.85), ("paper", 0.65)])
def test_a_numeric_target_guides_training(recipe, least):
    def rows(seed):
        x = np.random.default_rng(seed).standard_normal((400, 12))
        return Dataset(x, labels=1000 * (x[:, 0] + np.abs(x[:, 1])), label_kind="numbers")

    known, new = rows(0), rows(1)
    model = train(replace(known, labels=np.where(np.arange(400) < 20, np.nan, known.labels)), recipe=recipe)
    regressor = KNeighborsRegressor().fit(transform(model, known).x, known.labels)
    assert regressor.score(transform(model, new).x, new.labels) > least
    assert model.feature_scores.argmax() == 0 and model.held_out["raw"] < least


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array, in_blocks])
def test_categories_are_inputs_and_are_matched_by_their_text(hold):
    def rows(colours):
        x = hold(np.random.default_rng(len(colours)).standard_normal((len(colours), 3)))
        carried, kinds = {"colour": np.array(colours, object)}, {"colour": Kind.CATEGORY}
        return Dataset(x, list("abc"), labels=np.isin(colours, ["red", ""]), carried=carried, kinds=kinds)

    known, new = rows(["red", "green", "blue", ""] * 40), rows(["red", "green"] * 10 + ["azure"])
    model = train(known, steps=40)
    seen, unseen = (in_memory(transform(model, each).x) for each in (known, new))
    assert KNeighborsClassifier(1).fit(seen, known.labels).score(unseen[:-1], new.labels[:-1]) == 1
    assert model.ranked_features(1)[0] == ["colour"] and np.isfinite(unseen).all()
    with pytest.raises(FeatselError, match=r"lacks categories .*'colour'"):
        transform(model, replace(new, carried={}))


def test_the_order_of_the_columns_hardly_matters(score):
    known, new, order = checkers(0), checkers(1, 2000), np.random.default_rng(0).permutation(8)
    turned = [replace(each, x=each.x[:, order]) for each in (known, new)]
    assert abs(score(train(known), known, new) - score(train(turned[0]), *turned)) <= 0.003


def test_one_wild_cell_changes_nothing(planted):
    data = planted()
    data.x[3, 0] = 99999
    model = train(data, steps=30)
    assert set(np.argsort(-model.feature_scores)[:4]) == {0, 1, 2, 3} and "row 4" in model.notes[0]


def test_a_notice_says_when_memory_shrinks_the_sample():
    x = np.random.default_rng(0).normal(size=(3000, 100))
    with limited_to(16 * 2**20):
        assert train(Dataset(x), steps=0).notes[-1].startswith("to fit in memory, of 3,000 rows")
