-- +goose Up

-- outcome is empty in earlier entries, which were written whatever became of the request.
ALTER TABLE audit ADD COLUMN outcome TEXT NOT NULL DEFAULT '';
-- The number of like requests that an entry stands for, beside its own.
ALTER TABLE audit ADD COLUMN omitted BIGINT NOT NULL DEFAULT 0;

CREATE INDEX audit_by_user ON audit (user_id, resource_id, time);
CREATE INDEX audit_refusals ON audit (user_id, sequence) WHERE outcome IN ('refused', 'failed');
