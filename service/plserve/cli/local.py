"""Commands that work directly on the store, whether or not the service runs."""

from argparse import Namespace

from plserve.cli.serving import settings
from plserve.cli.terminal import Outlet, note
from plserve.cli.text import printable, record_table
from plserve.store import LOCAL_ACTOR, Store, new_store_notice
from plserve_models.errors import counted, listed


def connect(args: Namespace) -> Store:
    """Open the store. Only `keys create` may make a new one."""
    chosen = settings(args)
    store = Store.open(chosen.data_dir, chosen.database_url, create=args.run == "local.create_key")
    if store.is_new:
        note(new_store_notice(chosen.data_dir))
    return store


def create_key(args: Namespace, store: Store, out: Outlet) -> None:
    first = not store.keys.ever_made()
    secret = store.keys.create(args.name, args.role, LOCAL_ACTOR)
    out.give({"name": args.name, "role": args.role, "key": secret}, lambda: secret)
    note(f"Made the {args.role} key {args.name}. It will not be shown again.")
    if first:
        note(f"From now on, the service on {settings(args).data_dir.resolve()} needs a key.")


def list_keys(_: Namespace, store: Store, out: Outlet) -> None:
    items = [vars(key) for key in store.keys.all()]
    out.give_list(items, lambda: record_table(items, items[0]))


def revoke_key(args: Namespace, store: Store, out: Outlet) -> None:
    store.keys.revoke(args.name, LOCAL_ACTOR)
    out.give({"revoked": args.name}, lambda: f"Revoked the key {args.name}.")


def backup(args: Namespace, store: Store, out: Outlet) -> str | None:
    made = store.backup(args.folder)
    copied = printable(f"Copied {counted(made.n_models, 'model')} to {made.folder}.")
    out.give(vars(made) | {"folder": str(made.folder)}, lambda: copied)
    if not made.damaged:
        return None
    return (
        f"The files of {listed(made.damaged)} were already missing or changed. "
        "Keep your earlier backups, and restore those files from one."
    )
