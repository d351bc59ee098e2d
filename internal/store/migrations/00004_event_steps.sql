-- +goose Up

-- The stable name of the step that an event belongs to. It is empty in earlier events.
ALTER TABLE events ADD COLUMN step TEXT NOT NULL DEFAULT '';
