"""What the answers to session search and memory search share."""

from typing import Any

from marshmallow import fields

from service.api.schemas.common import nested, one_of, shape, strings

Explanation = shape(
    "Explanation",
    lexical=nested(
        shape("KeywordMatch", rank=fields.Integer(), score=fields.Float(), matched=strings()), nullable=True
    ),
    vector=nested(shape("VectorMatch", rank=fields.Integer(), score=fields.Float()), nullable=True),
    fused=fields.Float(),
    signals=fields.Dict(keys=fields.String(), values=fields.Float()),
)

HOW_FOUND: dict[str, fields.Field[Any]] = {
    "mode": one_of("hybrid", "lexical_only"),
    "vector": nested(
        shape(
            "VectorUse",
            state=one_of("used", "unavailable"),
            index_generation=fields.String(),
            model=fields.String(),
            reason=one_of(
                "no_active_index", "no_embedder", "model_mismatch", "provider_unavailable", "provider_answer_invalid"
            ),
            detail=fields.String(),
        )
    ),
    "fusion": nested(shape("Fusion", method=fields.String())),
    "query": nested(
        shape(
            "ParsedQuery",
            phrases=strings(),
            terms=strings(),
            taken_for=fields.Dict(fields.String(), strings()),
            only_about_time=fields.Boolean(),
        )
    ),
}
