-- +goose Up

-- As resource.Concern: 0 settled, 1 working, 2 warned, 3 faulty. It finds what needs attention without reading the rest.
ALTER TABLE resources ADD COLUMN concern INTEGER NOT NULL DEFAULT 0;
UPDATE resources SET concern = CASE
    WHEN state = 'UnableToReconcile' OR status LIKE '%"severity":"fault"%' THEN 3
    WHEN status LIKE '%"severity":"warning"%' OR status LIKE '%"paused":true%' OR status LIKE '%"drained":true%' THEN 2
    WHEN state <> 'Reconciled' THEN 1
    ELSE 0
END;
CREATE INDEX resources_by_concern ON resources (concern);

-- The console's sessions, and the links that each open one.
CREATE TABLE logins (
    hash       TEXT NOT NULL PRIMARY KEY,
    is_link    BOOLEAN NOT NULL,
    -- The hash of the token that it acts as, or 'local' for the user of the daemon's socket.
    token_hash TEXT NOT NULL,
    expires    BIGINT NOT NULL
);
CREATE INDEX logins_by_token ON logins (token_hash, is_link, expires);
