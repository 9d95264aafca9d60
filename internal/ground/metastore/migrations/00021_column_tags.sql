-- +goose Up

-- A column has no id, so its tags go by its name, in lower case.
CREATE TABLE column_tags (
    securable_id TEXT NOT NULL,
    column_name  TEXT NOT NULL,
    name         TEXT NOT NULL,
    value        TEXT NOT NULL,
    PRIMARY KEY (securable_id, column_name, name)
);
