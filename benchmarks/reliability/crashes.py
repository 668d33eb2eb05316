"""kill -9 at random moments, while clients train, queue jobs, move an alias and predict."""

import itertools
import random
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np

from tests.servers import Server, wait_for
from tests.service.api.helpers import ASYNC, classes, job_in, ok, predict, quantities, train

_PLATE = 96


class Writer:
    """Sends numbered writes, and repeats each until it is answered, as a careful client would."""

    def __init__(self, send, in_order=False):
        self._send, self._in_order = send, in_order
        self._numbers = itertools.count()
        self.unanswered = deque()
        self.answers = {}

    def run(self, url):
        """Write until the server dies."""
        http = httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)
        with http, suppress(httpx.TransportError):
            while True:
                if not self.unanswered or not self._in_order:
                    self.unanswered.append(next(self._numbers))
                self.retry(http)

    def retry(self, http):
        for number in list(self.unanswered):
            reply = self._send(http, number)
            if reply.is_success:
                self.answers[number] = reply.json()
                self.unanswered.remove(number)
            else:
                assert reply.json()["code"] in ("idempotency_in_progress", "busy"), reply.text
                time.sleep(0.02)
        return not self.unanswered


def _training(kind, headers, engines):
    def send(http, number):
        name = f"{kind} {number}"
        body = classes() | {"description": name, "engine": engines[number % len(engines)]}
        return http.post("/train", json=body, headers=headers | {"Idempotency-Key": name})

    return Writer(send)


def _moving(models):
    def send(http, number):
        move = {"model_id": models[number % 2], "reason": str(number)}
        return http.put("/aliases/live", json=move)

    return Writer(send, in_order=True)


def samples(name, number):
    """One sample, which the event loop answers, or a plate, which a thread does."""
    size = 1 if number % 4 else _PLATE
    X = np.random.default_rng(number).normal(size=(size, 100))
    return {"X": X.tolist(), "sample_ids": [f"{name}-{number}-{row}" for row in range(size)]}


def _predicting(name):
    def send(http, number):
        body = {"model_id": "assay"} | samples(name, number)
        return http.post("/predict", json=body, headers={"X-Request-ID": f"{name}-{number}"})

    return Writer(send)


def kill_repeatedly(folder, rounds, **settings):
    """Count what was acknowledged. Anything lost, doubled or damaged fails an assertion."""
    moments = random.Random(0)
    with Server(folder, max_queue=8, **settings) as server:
        models = [train(server.http)["model_id"] for _ in range(2)]
        blend = train(server.http, engine="auto")["model_id"]
        train(server.http, quantities(p=100), alias="assay")
        expected = {
            engine: predict(server.http, model_id)["values"]
            for engine, model_id in [("pls", models[0]), ("auto", blend)]
        }
        writers = calls, jobs, moves, *lines = [
            _training("call", {}, ["pls"]),
            _training("job", ASYNC, ["auto", "pls"]),
            _moving(models),
            *map(_predicting, "ab"),
        ]
        cut_off = 0
        for _ in range(rounds):
            _kill_amid(server, writers, moments.uniform(0, 0.5))
            cut_off += sum(len(line.unanswered) for line in lines)
            server.start()
        http = server.http
        for writer in writers:
            wait_for(lambda writer=writer: writer.retry(http))
        crashed = _check_models(http, calls.answers, jobs.answers, expected)
        _check_moves(http, len(moves.answers), models)
        assert ok(http.get("/audit/verify"))["ok"]
        return {
            "Kills": rounds,
            "Models acknowledged": len(calls.answers),
            "Jobs acknowledged": len(jobs.answers),
            "Jobs started more than once": sum(j["attempt"] > 1 for j in all_items(http, "/jobs")),
            "Jobs failed by a third kill": crashed,
            "Alias moves acknowledged": len(moves.answers),
            "Predictions cut off and sent again": cut_off,
            "Samples answered": _check_record(http, lines),
        }


def _kill_amid(server, writers, delay):
    before = len(writers[0].answers)
    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(writer.run, server.url) for writer in writers]
        try:
            wait_for(lambda: len(writers[0].answers) > before or running[0].done())
            time.sleep(delay)
        finally:
            server.kill()
    for each in running:
        each.result()


def _check_models(http, calls, jobs, expected):
    ended = {number: job_in(http, job, "succeeded", "failed") for number, job in jobs.items()}
    failed = [job["error"]["code"] for job in ended.values() if job["error"]]
    assert set(failed) <= {"job_crashed"}
    assert len(list(all_items(http, "/jobs"))) == len(jobs)

    promised = [*calls.values(), *(job["result"] for job in ended.values() if job["result"])]
    stored = [record for record in all_items(http, "/models") if record["description"]]
    assert _named(stored) == _named(promised)
    trained = Counter(entry["subject"] for entry in all_items(http, "/audit", action="model.train"))
    assert trained.total() == len(stored) + 4
    for record in stored:
        assert trained[record["model_id"]] == 1
        values = predict(http, record["model_id"])["values"]
        np.testing.assert_allclose(values, expected[record["engine"]], rtol=0, atol=1e-10)
    return len(failed)


def _check_moves(http, count, models):
    recorded = [
        int(entry["reason"])
        for entry in all_items(http, "/audit", action="alias.set", subject="live")
    ]
    assert sorted(recorded) == list(range(count))
    assert predict(http, "live")["model_id"] == models[(count - 1) % 2]


def _check_record(http, lines):
    """Count the answered samples. Each must be in the record once, with the value answered."""
    answers = [answer for line in lines for answer in line.answers.values()]
    assert all(answer["recorded"] for answer in answers)
    answered = Counter(
        (name, *values)
        for answer in answers
        for name, values in zip(answer["sample_ids"], answer["values"], strict=True)
    )
    records = all_items(http, "/predictions")
    assert Counter((item["sample_id"], *item["values"]) for item in records) == answered
    return answered.total()


def _named(records):
    return sorted((record["description"], record["model_id"]) for record in records)


def all_items(http, path, **query):
    page = {"next": None}
    while True:
        cursor = {"cursor": page["next"]} if page["next"] else {}
        page = ok(http.get(path, params=query | cursor | {"limit": 1000}))
        yield from page["items"]
        if not page["next"]:
            return


def crashes(folder):
    yield "What", "Count"
    yield from kill_repeatedly(folder, 100).items()
