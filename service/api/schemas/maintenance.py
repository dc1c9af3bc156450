"""Maintenance runs."""

from typing import Any

from marshmallow import ValidationError, fields, validate, validates_schema

from service.api.schemas.common import (
    Flag,
    Number,
    Request,
    Whole,
    many,
    maybe_string,
    maybe_time,
    nested,
    one_of,
    shape,
    strings,
)
from service.api.schemas.memories import ScopeName
from service.foundation.content import Json
from service.maintenance.abstractors import ABSTRACTORS
from service.maintenance.collector import STRATEGIES
from service.maintenance.plan import Action, Stage
from service.maintenance.reading import CHANGES_SHOWN


class MaintenanceRequest(Request):
    scope = ScopeName(required=True)
    dry_run = Flag(metadata={"description": "Show the changes, and make none."})
    force = Flag(metadata={"description": "Retire over a fifth of the scope if need be, and abstract every group."})
    keep_from = Number(0, 1)
    reinforce_by = Number(0, 1)
    abstractor = one_of(*ABSTRACTORS)
    abstraction_threshold = Whole(2, 10_000)
    abstraction_target = Whole(1, 20)
    retire_below = Number(0, 1)
    retire_decay_k = Number(0, 1000)
    hard_delete = Flag(metadata={"description": "Delete what has decayed, beyond any undo."})
    collector = fields.List(one_of(*STRATEGIES), validate=validate.Length(max=10))
    collect_below = Number(0, 1)

    @validates_schema
    def check_something_retires(self, request: Json, **kwargs: Any) -> None:
        if request.get("hard_delete") and "retire_below" not in request and not request.get("collector"):
            raise ValidationError("It needs retire_below or the collector, to say what to delete.", "hard_delete")


class Application(Request):
    force = Flag(metadata={"description": "Retire over a fifth of the scope, if the preview does."})


class RunListQuery(Request):
    scope = ScopeName()
    limit = Whole(1, 200, strict=False, load_default=50)
    cursor = fields.String()


class ChangesQuery(Request):
    limit = Whole(1, 1000, strict=False, load_default=CHANGES_SHOWN)
    cursor = fields.String()


_RUN: dict[str, fields.Field[Any]] = {
    **{name: fields.String() for name in ("run_id", "scope")},
    **{name: maybe_string() for name in ("detail", "started_by", "undone_by", "preview", "applied_as")},
    **{name: maybe_time() for name in ("started_at", "finished_at", "undone_at")},
    **{name: fields.Integer() for name in ("total", "skipped")},
    "state": one_of("running", "previewed", "stopped", "applied", "incomplete", "undone"),
    "dry_run": fields.Boolean(),
    "options": fields.Dict(),
    "counts": fields.Dict(metadata={"description": "For each stage, the number of changes by action."}),
    "undo": nested(
        shape("MaintenanceUndo", **{name: fields.Integer() for name in ("restored", "left_alone", "deleted")}),
        nullable=True,
    ),
}
_Change = shape(
    "MaintenanceChange",
    stage=one_of(*(stage.value for stage in Stage)),
    action=one_of(*(action.value for action in Action)),
    state=one_of("planned", "applied", "skipped", "undone", "left_alone"),
    reason=fields.String(),
    **{name: maybe_string() for name in ("uid", "content", "target", "target_content")},
    sources=strings(),
)

RunWithChanges = shape("MaintenanceRunWithChanges", **_RUN, changes=many(_Change), next_cursor=maybe_string())
RunList = shape("MaintenanceRunList", runs=many(shape("MaintenanceRun", **_RUN)), next_cursor=maybe_string())
