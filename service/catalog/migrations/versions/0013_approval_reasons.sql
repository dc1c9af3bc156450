-- A revoked promotion keeps the reason for its approval apart from the reason for its revocation.

ALTER TABLE promotions ADD approval_reason text;
