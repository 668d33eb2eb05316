"""kill -9 at random moments, while clients train, queue jobs and move an alias over HTTP."""

import itertools
import random
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.servers import Server, wait_for
from tests.service.api.helpers import ASYNC, classes, job_in, ok, predict, train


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


def _training(kind, headers):
    def send(http, number):
        name = f"{kind} {number}"
        body = classes() | {"description": name}
        return http.post("/train", json=body, headers=headers | {"Idempotency-Key": name})

    return Writer(send)


def _moving(models):
    def send(http, number):
        move = {"model_id": models[number % 2], "reason": str(number)}
        return http.put("/aliases/live", json=move)

    return Writer(send, in_order=True)


def kill_repeatedly(folder, rounds, **settings):
    """Count what was acknowledged. Anything lost, doubled or damaged fails an assertion."""
    moments = random.Random(0)
    with Server(folder, max_queue=8, **settings) as server:
        models = [train(server.http)["model_id"] for _ in range(2)]
        expected = predict(server.http, models[0])["labels"]
        writers = calls, jobs, moves = [
            _training("call", {}),
            _training("job", ASYNC),
            _moving(models),
        ]
        for _ in range(rounds):
            kill_amid(server, writers, moments.uniform(0, 0.5))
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
        }


def kill_amid(server, writers, delay):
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
    assert trained.total() == len(stored) + 2
    for record in stored:
        assert trained[record["model_id"]] == 1
        assert predict(http, record["model_id"])["labels"] == expected
    return len(failed)


def _check_moves(http, count, models):
    recorded = [int(entry["reason"]) for entry in all_items(http, "/audit", action="alias.set")]
    assert sorted(recorded) == list(range(count))
    assert predict(http, "live")["model_id"] == models[(count - 1) % 2]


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
