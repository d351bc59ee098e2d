-- +goose Up

-- Callers choose ids, so one id can name several resources in turn. A row is one of them. Access to what outlives
-- a resource, such as snapshots, events and requests, is judged by the row in whose time that was made.
CREATE TABLE lifetimes (
    sequence    INTEGER PRIMARY KEY AUTOINCREMENT,
    resource_id TEXT NOT NULL,
    kind        TEXT NOT NULL,
    created     BIGINT NOT NULL,
    -- The id's events up to this sequence number are those of earlier resources.
    after_event BIGINT NOT NULL,
    -- The last metadata, and when it was stored. It is empty if it had been pruned before this table was made.
    metadata    TEXT NOT NULL,
    changed     BIGINT NOT NULL
);
CREATE INDEX lifetimes_by_resource ON lifetimes (resource_id, sequence);

-- The audit log has every creation, since it was never pruned.
INSERT INTO lifetimes (resource_id, kind, created, after_event, metadata, changed)
SELECT c.resource_id, c.kind, c.time,
    COALESCE((SELECT MAX(e.sequence) FROM events e WHERE e.resource_id = c.resource_id AND e.time < c.time), 0),
    COALESCE(q.metadata, ''), COALESCE(q.created, c.time)
FROM (
    SELECT sequence, resource_id, kind, time,
        LEAD(time) OVER (PARTITION BY resource_id ORDER BY sequence) AS next_time
    FROM audit WHERE action = 'create'
) c LEFT JOIN requests q ON q.id = (
    SELECT p.id FROM requests p
    WHERE LOWER(p.resource_id) = c.resource_id AND p.kind = c.kind
        AND p.created >= c.time AND (c.next_time IS NULL OR p.created < c.next_time)
    ORDER BY p.created DESC, p.id DESC LIMIT 1
)
ORDER BY c.sequence;

-- It lacks the resources with which a store begins.
INSERT INTO lifetimes (resource_id, kind, created, after_event, metadata, changed)
SELECT r.id, r.kind, 0, 0, r.metadata, q.created FROM resources r JOIN requests q ON q.id = r.request_id
WHERE NOT EXISTS (SELECT 1 FROM lifetimes l WHERE l.resource_id = r.id);
