-- +goose Up

-- Finds resources by label. A term is a digest of a label's key, or of its key and its value.
CREATE TABLE labels (
    term        TEXT NOT NULL,
    resource_id TEXT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    PRIMARY KEY (term, resource_id)
);
CREATE INDEX labels_by_resource ON labels (resource_id);

-- SQL cannot make the digests, so the daemon adds those of earlier resources as it opens the store.
ALTER TABLE installation ADD COLUMN labels_indexed BOOLEAN NOT NULL DEFAULT FALSE;
