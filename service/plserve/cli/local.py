"""Commands that work directly on the store, whether or not the service runs."""

from argparse import Namespace

from plserve.cli.exits import CheckFailed
from plserve.cli.serving import settings
from plserve.cli.terminal import note, outlet
from plserve.cli.text import printable, record_table
from plserve.store import LOCAL_KEY, Actor, Store
from plserve_models.errors import counted, listed

_ACTOR = Actor(LOCAL_KEY.name)


def create_key(args: Namespace) -> None:
    with outlet(args) as out, _store(args, create=True) as store:
        first = not store.keys.ever_made()
        secret = store.keys.create(args.name, args.role, _ACTOR)
        out.give({"name": args.name, "role": args.role, "key": secret}, lambda: secret)
    note(f"Made the {args.role} key {args.name}. It will not be shown again.")
    if first:
        note(f"From now on, the service on {settings(args).data_dir.resolve()} needs a key.")


def list_keys(args: Namespace) -> None:
    with outlet(args) as out, _store(args) as store:
        items = [vars(key) for key in store.keys.all()]
        out.give_list(items, lambda: record_table(items, items[0]))


def revoke_key(args: Namespace) -> None:
    with outlet(args) as out, _store(args) as store:
        store.keys.revoke(args.name, _ACTOR)
        out.give({"revoked": args.name}, lambda: f"Revoked the key {args.name}.")


def backup(args: Namespace) -> None:
    with outlet(args) as out, _store(args) as store:
        made = store.backup(args.folder)
        copied = printable(f"Copied {counted(made.n_models, 'model')} to {made.folder}.")
        out.give(vars(made), lambda: copied)
    if made.damaged:
        raise CheckFailed(
            f"The files of {listed(made.damaged)} were already missing or changed. "
            "Keep your earlier backups, and restore those files from one."
        )


def _store(args: Namespace, create: bool = False) -> Store:
    chosen = settings(args)
    return Store.open(chosen.data_dir, chosen.database_url, create=create)
