-- +goose Up

-- A managed volume that has been dropped has a dropped_at, and keeps its files until purge_at.
CREATE TABLE volumes (
    id          TEXT PRIMARY KEY,
    schema_id   TEXT NOT NULL REFERENCES namespaces (id),
    name        TEXT NOT NULL,
    owner       TEXT NOT NULL,
    comment     TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    created_by  TEXT NOT NULL,
    updated_at  BIGINT NOT NULL,
    updated_by  TEXT NOT NULL,
    volume_type TEXT NOT NULL,
    location    TEXT NOT NULL,
    dropped_at  BIGINT NOT NULL,
    purge_at    BIGINT NOT NULL
);

CREATE UNIQUE INDEX volumes_by_name ON volumes (schema_id, name) WHERE dropped_at = 0;
