-- +goose Up

-- What others have done at a service, such as a user's sessions. It outlives both of them.
CREATE TABLE activity (
    resource_id      TEXT NOT NULL,
    id               TEXT NOT NULL,
    -- It is empty if the subject is not known.
    subject_id       TEXT NOT NULL,
    -- These two pick a row of lifetimes.
    resource_created BIGINT NOT NULL,
    subject_created  BIGINT NOT NULL,
    -- While it goes on, this is the largest number.
    ended            BIGINT NOT NULL,
    detail           TEXT NOT NULL,
    PRIMARY KEY (resource_id, id)
);
CREATE INDEX activity_by_end ON activity (ended, id);
CREATE INDEX activity_by_resource ON activity (resource_id, ended, id);
CREATE INDEX activity_by_subject ON activity (subject_id, ended, id);

-- How many bytes of each of a host's files have been read into that table.
CREATE TABLE activity_cursors (
    resource_id TEXT NOT NULL,
    file        TEXT NOT NULL,
    bytes       BIGINT NOT NULL,
    PRIMARY KEY (resource_id, file)
);
