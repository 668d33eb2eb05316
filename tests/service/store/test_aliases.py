from time import perf_counter

import pytest

from plserve.errors import Conflict, NotFound, Retired
from plserve.store import Actor
from plserve_models.errors import UnusableInput
from tests.service.store.helpers import ANA, together


def move(store, ref, actor=ANA, **guard):
    return store.aliases.set("oil", ref, actor, reason="recalibrated", **guard)


def test_a_move_holds_at_once_in_another_worker(store, open_store, save):
    old, new, worker = save(alias="oil"), save(), open_store()
    assert worker.models.load("oil").model_id == old
    alias = move(store, new, expected=old)
    assert worker.models.cached("oil") is None
    assert worker.models.load("oil").model_id == new
    assert worker.aliases.all() == [alias]
    assert [worker.models.record(ref)["aliases"] for ref in (old, new)] == [[], ["oil"]]
    entry = store.audit.page().items[0]
    assert (entry.subject, entry.old, entry.new, entry.reason) == ("oil", old, new, "recalibrated")


def test_a_request_that_arrives_after_a_move_shares_no_older_reading(store, open_store, save):
    _, new, worker = save(alias="oil"), save(), open_store()
    earlier = perf_counter()
    worker.models.load("oil")
    move(store, new)
    assert worker.models.cached("oil", since=perf_counter()) is None
    assert worker.models.cached("oil", since=earlier) is None  # It gets the newest reading.


def test_a_deleted_alias_is_gone_at_once_and_its_model_stays(store, open_store, save):
    model_id, worker = save(alias="oil"), open_store()
    worker.models.load("oil")
    store.aliases.delete("oil", ANA, reason="unused")
    for call in (lambda: worker.models.load("oil"), lambda: worker.aliases.delete("oil", ANA)):
        with pytest.raises(NotFound):
            call()
    assert worker.models.load(model_id).model_id == store.audit.page().items[0].old


def test_a_retry_changes_nothing_and_a_late_one_is_refused(store, save):
    first, second, third = save(alias="oil"), save(), save()
    moved = move(store, second, expected=first)
    assert move(store, second, expected=first) == move(store, second) == moved
    assert len(store.audit.page(subject="oil").items) == 2
    move(store, third)
    for target in (second, third):
        with pytest.raises(Conflict, match=third):
            move(store, target, expected=first)


def test_a_late_retry_does_not_undo_a_rollback(store, save):
    first, second = save(alias="oil"), save()
    move(store, second, Actor("ana", "deploy"), expected=first)
    move(store, first, Actor("ana", "roll-back"), expected=second)
    with pytest.raises(Conflict, match="already moved"):
        move(store, second, Actor("ana", "deploy"), expected=first)
    assert move(store, second, Actor("ana", "deploy-again"), expected=first).model_id == second


def test_aliases_serve_as_references_in_a_move(store, save):
    save(alias="old")
    new = save(alias="staging")
    with pytest.raises(Conflict, match="does not exist"):
        move(store, "old", expected="staging")
    move(store, "old")
    assert move(store, "staging", expected="old").model_id == new


def test_of_racing_guarded_moves_one_wins(open_store, save):
    first, workers = save(alias="oil"), [open_store(), open_store()] * 2
    results = together(*(lambda w=w, to=save(): move(w, to, expected=first) for w in workers))  # noqa: B008
    assert sum(isinstance(result, Conflict) for result in results) == 3


def test_no_alias_points_at_a_retired_model_even_in_a_race(store, open_store, save):
    worker = open_store()
    for model_id in [save() for _ in range(5)]:
        moved, retired = together(
            lambda m=model_id: move(store, m), lambda m=model_id: worker.models.retire(m, ANA)
        )
        assert isinstance(moved, Retired) != isinstance(retired, Conflict)


def test_an_alias_cannot_shadow_an_id_or_a_route(store, save):
    model_id = save(alias="taken")
    for name in (model_id, model_id.upper(), "m-" + "0" * 20, "import", "Import", "a/b", "a\n", ""):
        for call in (
            lambda name=name: store.aliases.set(name, model_id, ANA, reason="r"),
            lambda name=name: store.aliases.check_free(name),
            lambda name=name: save(alias=name),
        ):
            with pytest.raises(UnusableInput):
                call()
    with pytest.raises(Conflict):
        store.aliases.check_free("taken")


def test_the_trail_notes_a_refusal_that_force_overruled(store, save):
    def refuse(_):
        raise Conflict("No.", code="weak_model")

    weak = save()
    move(store, save(), vet=lambda _: None, force=True)
    move(store, weak, vet=refuse, force=True)
    entries = store.audit.page(subject="oil").items
    assert [entry.action for entry in entries] == ["alias.set", "alias.force", "alias.set"]
    assert entries[1].new == {"model_id": weak, "overruled": "weak_model"}
