import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecache.config.errors import UserError
from forecache.model.learning import learn
from forecache.model.trained import Model
from support.traffic import log_of, views_in, wandering


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return learn(views_in(tmp_path_factory.mktemp("logs"), log_of(wandering(100))))


def altered(model, name, change):
    arrays = dict(np.load(io.BytesIO(model.to_bytes())))
    arrays[name] = change(arrays[name])
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


@pytest.mark.parametrize("method", ["default", "published"])
def test_a_saved_model_answers_as_it_did(model, tmp_path, method):
    model.save(tmp_path / "model.npz")
    loaded = Model.load(tmp_path / "model.npz")

    assert loaded.site("").explain(["/"], 5, method) == model.site("").explain(["/"], 5, method) != []
    assert loaded.site("").last_access("/") == model.site("").last_access("/") > 0
    assert json.dumps(loaded.summary()) == json.dumps(model.summary())
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [("model.npz", 0o600)]


def test_a_later_format_is_refused(model):
    data = altered(model, "about", lambda _: np.frombuffer(b'{"format": 99}', np.uint8))

    with pytest.raises(UserError, match="later forecache"):
        Model.from_bytes(data)


@pytest.mark.parametrize(
    "change",
    [lambda array: array[1:], lambda array: array.astype(object), lambda array: array.astype(complex)],
    ids=["shorter", "pickled", "complex"],
)
@pytest.mark.parametrize(
    "name",
    ["0.evidence.pages", "0.evidence.starts", "0.evidence.traits", "0.facts.people", "0.weights.choice"],
)
def test_arrays_that_do_not_fit_are_refused(model, name, change):
    with pytest.raises(UserError, match="damaged"):
        Model.from_bytes(altered(model, name, change))


def test_a_page_number_past_the_end_is_refused(model):
    with pytest.raises(UserError, match="damaged"):
        Model.from_bytes(altered(model, "0.evidence.pages", lambda pages: pages + 1000))


@given(place=st.floats(0, 0.999), cut=st.booleans())
def test_damage_is_refused_or_harmless(model, place, cut):
    data = bytearray(model.to_bytes())
    at = int(place * len(data))
    data[at] ^= 0x55
    try:
        loaded = Model.from_bytes(bytes(data[:at] if cut else data))
    except UserError as error:
        assert "damaged" in str(error)
    else:
        assert loaded.site("").predict(["/"]) == model.site("").predict(["/"])


def test_a_flipped_bit_in_the_header_of_a_large_array_is_refused(model):
    data = bytearray(altered(model, "about", lambda about: np.zeros(100_000, about.dtype)))
    data[data.index(b"(100000,), }") + 8] ^= 1

    with pytest.raises(UserError, match="damaged"):
        Model.from_bytes(bytes(data))
