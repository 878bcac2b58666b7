-- Plain names.
ALTER TABLE duties RENAME TO leader_leases;
ALTER TABLE landings RENAME TO sent_positions;
ALTER TABLE profiles RENAME TO dimension_sets;
ALTER TABLE letters RENAME COLUMN profile TO dimensions;
ALTER TABLE counts RENAME COLUMN profile TO dimensions;
ALTER TABLE replays RENAME COLUMN flight TO batch;
ALTER TABLE replays RENAME COLUMN flight_at TO batch_at;
ALTER TABLE sends RENAME COLUMN landing TO sent_position;

-- Console sessions that were ended before their time.
CREATE TABLE ended_sessions (id TEXT PRIMARY KEY, until BIGINT NOT NULL);

-- Of the batch that is being sent: until when its sender or the target may still write it, and whether the target
-- was holding it up when the sender last said.
ALTER TABLE replays ADD COLUMN batch_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN batch_slow BIGINT NOT NULL DEFAULT 0;
UPDATE replays SET batch_until = batch_at + 20000 WHERE batch IS NOT NULL;

-- A letter's time could lie in the future, and then took its cause's times along.
UPDATE causes SET last_seen = COALESCE(
  (SELECT MAX(MIN(l.failed_at, l.stored_at)) FROM letters l JOIN dimension_sets p ON p.id = l.dimensions WHERE p.cause = causes.id),
  CAST(unixepoch('subsec') * 1000 AS INTEGER))
WHERE last_seen > CAST(unixepoch('subsec') * 1000 AS INTEGER);
UPDATE causes SET first_seen = last_seen WHERE first_seen > last_seen;
UPDATE causes SET resolved_at = (SELECT MAX(a.at) FROM audit a WHERE a.action = 'resolve' AND a.subject = causes.id)
WHERE resolved_at > CAST(unixepoch('subsec') * 1000 AS INTEGER);
