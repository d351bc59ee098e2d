-- +goose Up

-- Ids are lower case. Times are Unix milliseconds. Columns of type BLOB are encrypted.
-- This is SQLite's dialect, which postgres.go translates.

CREATE TABLE installation (
    id        TEXT NOT NULL PRIMARY KEY,
    epoch     BIGINT NOT NULL,
    -- Only the right key opens it.
    key_check BLOB NOT NULL,
    -- Also in a file of the snapshot directory that several daemons share.
    shelf_mark TEXT NOT NULL DEFAULT ''
);

-- A request has no foreign key, because it outlives its resource.
CREATE TABLE requests (
    id          TEXT NOT NULL PRIMARY KEY,
    resource_id TEXT NOT NULL,
    kind        TEXT NOT NULL,
    state       TEXT NOT NULL,
    error       TEXT NOT NULL DEFAULT '',
    created     BIGINT NOT NULL,
    -- 0 until it has its outcome.
    ended       BIGINT NOT NULL DEFAULT 0,
    user_id     TEXT NOT NULL,
    user_name   TEXT NOT NULL,
    -- The resource's metadata, by which access is judged once it is gone.
    metadata    TEXT NOT NULL,
    -- An operation's verb and its arguments in JSON; both are empty for a create, update or delete.
    verb        TEXT NOT NULL DEFAULT '',
    arguments   TEXT NOT NULL DEFAULT ''
);
CREATE INDEX requests_by_resource ON requests (LOWER(resource_id), ended);

CREATE TABLE resources (
    id         TEXT NOT NULL PRIMARY KEY,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    folder_id  TEXT NOT NULL,
    metadata   TEXT NOT NULL,
    spec       TEXT NOT NULL,
    secrets    BLOB,
    status     TEXT NOT NULL,
    -- As in status.
    state      TEXT NOT NULL,
    -- The status's one secret field, which status leaves out.
    hidden     BLOB,
    record     BLOB,
    deleting   BOOLEAN NOT NULL,
    request_id TEXT NOT NULL REFERENCES requests (id)
);
CREATE INDEX resources_by_kind ON resources (kind, id);
CREATE INDEX resources_by_name ON resources (kind, name, id);
CREATE INDEX resources_by_folder ON resources (kind, folder_id, id);
CREATE INDEX resources_by_request ON resources (request_id);

-- The IPv4 addresses of a subnet, a Machine or a floating IP. scope is the VPC, the subnet or empty.
CREATE TABLE addresses (
    resource_id TEXT NOT NULL PRIMARY KEY REFERENCES resources (id) ON DELETE CASCADE,
    scope       TEXT NOT NULL,
    low         BIGINT NOT NULL,
    high        BIGINT NOT NULL
);
CREATE INDEX addresses_by_scope ON addresses (scope, low);

CREATE TABLE links (
    from_id TEXT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    to_id   TEXT NOT NULL REFERENCES resources (id),
    PRIMARY KEY (from_id, to_id)
);
CREATE INDEX links_by_target ON links (to_id, from_id);

-- request_id is the child's request for which its Transaction waits.
CREATE TABLE children (
    child_id   TEXT NOT NULL PRIMARY KEY REFERENCES resources (id) ON DELETE CASCADE,
    parent_id  TEXT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    place      INTEGER NOT NULL,
    request_id TEXT NOT NULL
);
CREATE INDEX children_by_parent ON children (parent_id, place);
CREATE INDEX children_by_request ON children (request_id);

-- A claim outlives its resource too, until its host is clean.
CREATE TABLE claims (
    id          TEXT NOT NULL PRIMARY KEY,
    resource_id TEXT NOT NULL,
    slot        TEXT NOT NULL,
    purpose     TEXT NOT NULL,
    hosting     TEXT NOT NULL,
    machine_id  TEXT UNIQUE REFERENCES resources (id),
    -- The highest epoch that this store may have left on the host.
    epoch       BIGINT NOT NULL,
    -- The resource's generation when it let go of the claim; 0 until then.
    dropped_at  BIGINT NOT NULL DEFAULT 0,
    -- Set once the slot is to move to another VM.
    retired     BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX claims_by_resource ON claims (resource_id);
CREATE UNIQUE INDEX claims_by_slot ON claims (resource_id, slot) WHERE dropped_at = 0 AND NOT retired;

-- hop is a jump host's address, or empty for the Machine itself.
CREATE TABLE host_keys (
    machine_id TEXT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    hop        TEXT NOT NULL,
    public_key TEXT NOT NULL,
    PRIMARY KEY (machine_id, hop)
);

-- identity tells hosts apart, whatever address leads to them.
CREATE TABLE hosts (
    machine_id TEXT NOT NULL PRIMARY KEY REFERENCES resources (id) ON DELETE CASCADE,
    identity   TEXT NOT NULL UNIQUE
);

CREATE TABLE tokens (
    resource_id TEXT NOT NULL PRIMARY KEY REFERENCES resources (id) ON DELETE CASCADE,
    hash        TEXT NOT NULL UNIQUE
);

CREATE TABLE events (
    sequence    INTEGER PRIMARY KEY AUTOINCREMENT,
    resource_id TEXT NOT NULL,
    time        BIGINT NOT NULL,
    host        TEXT NOT NULL,
    type        TEXT NOT NULL,
    message     TEXT NOT NULL,
    output      TEXT NOT NULL
);
CREATE INDEX events_by_resource ON events (resource_id, sequence);

CREATE TABLE audit (
    sequence    INTEGER PRIMARY KEY AUTOINCREMENT,
    time        BIGINT NOT NULL,
    user_id     TEXT NOT NULL,
    user_name   TEXT NOT NULL,
    token_id    TEXT NOT NULL,
    action      TEXT NOT NULL,
    kind        TEXT NOT NULL,
    resource_id TEXT NOT NULL,
    name        TEXT NOT NULL,
    generation  BIGINT NOT NULL,
    detail      TEXT NOT NULL
);

-- The rest is used only by daemons that share the store.

CREATE TABLE daemons (
    id      TEXT NOT NULL PRIMARY KEY,
    expires BIGINT NOT NULL
);

-- key is a resource's id, or "claim/" and the id of a dropped claim.
CREATE TABLE leases (
    key       TEXT NOT NULL PRIMARY KEY,
    daemon_id TEXT NOT NULL,
    epoch     BIGINT NOT NULL
);

CREATE TABLE sessions (
    machine_id TEXT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    daemon_id  TEXT NOT NULL,
    session    TEXT NOT NULL,
    PRIMARY KEY (machine_id, daemon_id)
);
