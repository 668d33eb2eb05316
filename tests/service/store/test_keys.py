import pytest

from plserve.errors import Conflict, NotFound, Unauthorized
from plserve.store import Key, same_secret
from plserve_models.errors import UnusableInput
from tests.service.store.helpers import ANA, together


def test_a_key_is_known_by_its_secret_which_is_stored_nowhere(store, sql):
    secret = store.keys.create("lims", "train", ANA)
    key = store.keys.authenticate(secret)
    assert (key.name, key.role) == ("lims", "train")
    assert store.keys.all() == [key]
    assert secret not in repr(sql("SELECT * FROM api_keys") + sql("SELECT * FROM audit"))
    for wrong in (secret[:-1], sql("SELECT sha256 FROM api_keys")[0][0], "", "\x00\ud800é"):
        with pytest.raises(Unauthorized):
            store.keys.authenticate(wrong)


def test_keys_hold_at_once_in_another_worker_and_never_reopen_the_service(store, open_store):
    worker = open_store()
    assert not worker.keys.ever_made()
    secret = store.keys.create("lims", "predict", ANA)
    assert worker.keys.cached_ever_made() is None
    assert worker.keys.ever_made()
    assert worker.keys.authenticate(secret).name == "lims"
    store.keys.revoke("lims", ANA)
    store.keys.revoke("lims", ANA)
    assert worker.keys.cached_authenticate(secret) is None
    with pytest.raises(Unauthorized):
        worker.keys.authenticate(secret)
    assert worker.keys.cached_ever_made()
    assert open_store().keys.ever_made()
    assert [entry.action for entry in store.audit.page().items] == ["key.revoke", "key.create"]


def test_only_sqlite_answers_without_blocking(store, database_url):
    store.keys.ever_made()
    assert store.keys.cached_ever_made() is (None if database_url else False)
    secret = store.keys.create("lims", "predict", ANA)
    key = store.keys.authenticate(secret)
    assert store.keys.cached_authenticate(secret) == (None if database_url else key)


def test_racing_replicas_make_one_first_key(open_store):
    replicas = [open_store() for _ in range(3)]
    made = together(*(r.keys.create_first for r in replicas))
    (secret,) = filter(None, made)
    assert replicas[0].keys.authenticate(secret).role == "admin"


def test_a_name_means_one_caller_for_good(store):
    store.keys.create("lims", "train", ANA)
    store.keys.revoke("lims", ANA)
    with pytest.raises(Conflict):
        store.keys.create("lims", "train", ANA)
    for name, role in (("local", "train"), ("Environment", "train"), ("a b", "train"), ("a", "x")):
        with pytest.raises(UnusableInput):
            store.keys.create(name, role, ANA)
    with pytest.raises(NotFound):
        store.keys.revoke("nobody", ANA)


def test_each_role_includes_the_lesser_ones():
    roles = ["predict", "train", "admin"]
    allowed = [[needed for needed in roles if Key("k", role).allows(needed)] for role in roles]
    assert allowed == [roles[:1], roles[:2], roles]


def test_secrets_of_any_characters_can_be_compared():
    assert same_secret("é\ud800", "é\ud800")
    assert not same_secret("é", "e")
