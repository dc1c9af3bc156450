"""Maintenance's part in merging a project into another."""

from service.catalog import Db

_MOVE = (
    "UPDATE maintenance_runs SET shelf_id = %(new)s WHERE shelf_id = %(old)s",
    # An entity that both projects abstracted has more members now, so its digest has it abstracted again.
    """DELETE FROM abstracted_groups WHERE shelf_id = %(old)s
       AND entity IN (SELECT entity FROM abstracted_groups WHERE shelf_id = %(new)s)""",
    "UPDATE abstracted_groups SET shelf_id = %(new)s WHERE shelf_id = %(old)s",
)


def move_runs(db: Db, old_shelf: int, new_shelf: int) -> None:
    for statement in _MOVE:
        db.execute(statement, old=old_shelf, new=new_shelf)
