"""Maintenance's part in merging a project into another."""

from service.catalog import Db
from service.memories.abstractions import move_groups


def move_runs(db: Db, old_shelf: int, new_shelf: int) -> None:
    db.execute("UPDATE maintenance_runs SET shelf_id = %(new)s WHERE shelf_id = %(old)s", old=old_shelf, new=new_shelf)
    move_groups(db, old_shelf, new_shelf)
