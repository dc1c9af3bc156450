CREATE TABLE sign_in_links (
    digest text PRIMARY KEY,
    sealed_token bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
