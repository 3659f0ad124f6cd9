import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from fairseq_ext.caoss import Composer, Model, Vectors
from fairseq_ext.caoss.ridge import Ridge
from fairseq_ext.errors import InputError
from tests.caoss.conftest import WIDTH, plant, write_table, write_vectors
from tests.commands import ext


def weights(path):
    model = Model.load(path)
    return np.vstack([model.M.T, model.H.T])


def test_the_default_recovers_planted_matrices(tmp_path):
    data = plant(tmp_path, noise=0)
    done = ext("caoss", "fit", *data.vectors, *data.table, "--output", data.model)
    assert "Fitted 150 distinct compounds" in done.err
    model = Model.load(data.model)
    np.testing.assert_allclose([model.M, model.H], [data.M, data.H], atol=1e-4)
    assert not model.intercept.any()


@pytest.mark.parametrize("count", [10, 17, 150])  # too few for full rank, barely enough, plenty
def test_no_ridge_is_numpys_least_squares(caoss, tmp_path, count):
    data = plant(tmp_path, noise=1, count=count)
    caoss("fit", *data.vectors, *data.table, "--ridge", 0, "--output", data.model)
    wanted = np.linalg.lstsq(data.x, data.y, rcond=None)[0]
    np.testing.assert_allclose(weights(data.model), wanted, atol=1e-9)


def test_directions_that_many_compounds_leave_open_get_no_weight():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((3, 12))[rng.integers(3, size=99)], rng.standard_normal((99, 6))
    found, _ = Ridge(x, y, intercept=False).solve(0)
    np.testing.assert_allclose(found, np.linalg.lstsq(x, y, rcond=None)[0], atol=1e-9)


def test_ridge_leaves_the_intercept_alone(caoss, tmp_path):
    data = plant(tmp_path, noise=1, offset=5)
    caoss("fit", *data.vectors, *data.table, "--ridge", 40, "--intercept", "--output", data.model)
    x = np.hstack([data.x, np.ones((150, 1))])
    wanted = np.linalg.solve(x.T @ x + np.diag([40] * 2 * WIDTH + [0]), x.T @ data.y)
    np.testing.assert_allclose(weights(data.model), wanted[:-1], atol=1e-9)
    composer = Composer(Model.load(data.model), Vectors(list(data.words), [*data.words.values()]))
    np.testing.assert_allclose(composer.compose(*data.rows[0][:2]), x[0] @ wanted, atol=1e-5)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("count", [7, 40])
def test_leaving_one_out_equals_refitting(count, intercept):
    x, y = np.split(np.random.default_rng(0).normal(1, size=(count, 15)), [10], axis=1)
    found = Ridge(x, y, intercept=intercept).left_out(np.arange(count), 0.3)
    for row in range(count):
        w, b = Ridge(np.delete(x, row, 0), np.delete(y, row, 0), intercept=intercept).solve(0.3)
        np.testing.assert_allclose(found[row], x[row] @ w + b, atol=1e-9)


def test_the_chosen_ridge_beats_none_on_few_noisy_compounds(caoss, tmp_path):
    data, errors = plant(tmp_path, noise=2, count=20), {}
    for ridge in ("cv", "0"):
        caoss("fit", *data.vectors, *data.table, "--ridge", ridge, "--output", tmp_path / ridge)
        errors[ridge] = np.square(weights(tmp_path / ridge) - np.vstack([data.M.T, data.H.T])).sum()
    assert errors["cv"] < 0.6 * errors["0"]


def test_repeated_and_incomplete_rows_do_not_count(caoss, fitted, tmp_path):
    rows = [*fitted.rows, *fitted.rows[:9], ("w1", "nowhere", fitted.rows[0][2])]
    table = write_table(tmp_path / "more.tsv", [[word.upper() for word in row] for row in rows])
    options = ["--compounds", table, "--lowercase", "--ridge", 0, "--output", tmp_path / "new.gz"]
    assert "1 of 160 heads have no vector" in caoss("fit", *fitted.vectors, *options).err
    np.testing.assert_allclose(weights(tmp_path / "new.gz"), fitted.weights, atol=1e-9)
    assert "\tW1\t" in caoss("compose", tmp_path / "new.gz", *fitted.vectors, "W0 W1").out


def test_a_failed_fit_writes_nothing_and_a_model_is_not_overwritten(refusal, fitted, tmp_path):
    table = write_table(tmp_path / "upper.tsv", [("W1", "W2", "C3")])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    fit = ["fit", *fitted.vectors, "--compounds", table, "--output"]
    assert "--lowercase" in refusal(*fit, tmp_path / "new")
    assert "already holds data" in refusal(*fit, fitted.model)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_another_space_is_refused_but_a_rounded_part_of_this_one_is_not(
    caoss, refusal, fitted, tmp_path
):
    def compose(change, words=fitted.words):
        vectors = {word: change(fitted.words[word]) for word in words}
        return "compose", fitted.model, "w0 w1", "--vectors", write_vectors(tmp_path / "v", vectors)

    assert caoss(*compose(lambda vector: vector.round(3), ["w1", "w0"])).out
    assert "180 of 180 words differ" in refusal(*compose(lambda vector: -vector))
    assert "words differ" in refusal(*compose(lambda vector: vector / np.linalg.norm(vector)))
    assert "7 dimensions, not 8" in refusal(*compose(lambda vector: vector[1:]))
    with pytest.raises(InputError, match="none of its words"):
        Composer(Model.load(fitted.model), Vectors(["other"], np.ones((1, WIDTH))))


def format_1(path, **changes):
    """As the manual describes it. Every later release must read this."""
    about = {"format": 1, "ridge": 0.5, "case": "keep", "compounds": [["a", "b", "ab"]],
             "settings": {"ridge": None, "intercept": True, "use_made_up": False}}  # fmt: skip
    np.savez(path, about=json.dumps(about | changes).encode(), M=[[0.0, 1], [0, 0]], H=2 * np.eye(2),
             intercept=[10.0, 0], mean=[1.0, 1], probe=np.eye(2, 4),
             marks=[[1.0, 2, 0, 0], [3, 4, 0, 0], [1, 1, 0, 0]])  # fmt: skip
    return path


def test_format_1_opens_and_a_later_one_is_explained(tmp_path):
    model = Model.load(format_1(tmp_path / "1.npz"))
    composer = Composer(model, Vectors(["a", "b"], [[1, 2], [3, 4]]))
    assert composer.compose("a", "b").tolist() == [18, 8]
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        Model.load(format_1(tmp_path / "99.npz", format=99))


def test_pickles_and_broken_models_are_refused_unrun(refusal, fitted, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.savez(inside := io.BytesIO(), about=np.array(Touch()))
    for content in (pickle.dumps(Touch()), inside.getvalue(), fitted.model.read_bytes()[:999], b""):
        (tmp_path / "bad").write_bytes(content)
        assert "not a whole model" in refusal(
            "measure", tmp_path / "bad", *fitted.vectors, *fitted.table
        )
    assert not (tmp_path / "ran").exists()


def test_the_api_needs_neither_torch_nor_fairseq():
    code = "import sys, fairseq_ext.caoss; assert not {'torch', 'fairseq'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
