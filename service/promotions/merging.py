"""The promotions' part in merging a project into another."""

from service.catalog import Db


def move_promotions(db: Db, old_shelf: int, new_shelf: int) -> None:
    """They follow the memories that they propose. No promotion leads to a project."""
    db.execute(
        "UPDATE promotions SET from_shelf_id = %(new)s WHERE from_shelf_id = %(old)s", old=old_shelf, new=new_shelf
    )
