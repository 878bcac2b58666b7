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
CREATE TABLE ended_sessions (id TEXT COLLATE "C" PRIMARY KEY, until BIGINT NOT NULL);

-- Of the batch that is being sent: until when its sender or the target may still write it, and whether the target
-- was holding it up when the sender last said.
ALTER TABLE replays ADD COLUMN batch_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN batch_slow BIGINT NOT NULL DEFAULT 0;
UPDATE replays SET batch_until = batch_at + 20000 WHERE batch IS NOT NULL;

-- A letter's time could lie in the future, and then took its cause's times along.
UPDATE causes SET last_seen = COALESCE(
  (SELECT MAX(LEAST(l.failed_at, l.stored_at)) FROM letters l JOIN dimension_sets p ON p.id = l.dimensions WHERE p.cause = causes.id),
  CAST(extract(epoch FROM now()) * 1000 AS BIGINT))
WHERE last_seen > CAST(extract(epoch FROM now()) * 1000 AS BIGINT);
UPDATE causes SET first_seen = last_seen WHERE first_seen > last_seen;
UPDATE causes SET resolved_at = (SELECT MAX(a.at) FROM audit a WHERE a.action = 'resolve' AND a.subject = causes.id)
WHERE resolved_at > CAST(extract(epoch FROM now()) * 1000 AS BIGINT);

-- The record that the consumer read, where the letter differs from it: its timestamp and headers as MessagePack, and the rest.
ALTER TABLE contents ADD COLUMN original BYTEA;
ALTER TABLE contents ADD COLUMN original_key BYTEA;
ALTER TABLE contents ADD COLUMN original_value BYTEA;
-- Letters up to this seq have been compared with their origins.
ALTER TABLE ledger ADD COLUMN originals_to BIGINT NOT NULL DEFAULT 0;
-- Consumers whose letters were seen to differ from their origins, and whether in more than white space and order.
CREATE TABLE rewriters (consumer TEXT COLLATE "C" PRIMARY KEY, changes BIGINT NOT NULL);

-- For a bounce, the first letter of its line, in whose turn it is sent.
ALTER TABLE sends ADD COLUMN turn BYTEA;
CREATE INDEX sends_by_turn ON sends (replay, turn) WHERE turn IS NOT NULL;
-- Of the consumer and the sent key and value, where nothing else would tell a bounce.
ALTER TABLE sends ADD COLUMN digest BIGINT;
CREATE INDEX sends_by_digest ON sends (digest) WHERE digest IS NOT NULL;

-- Sends with the outcomes `quiet` and `reset`.
ALTER TABLE replays ADD COLUMN quiet BIGINT NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN reset BIGINT NOT NULL DEFAULT 0;
DROP INDEX landings_unsettled;
CREATE INDEX sent_positions_unsettled ON sent_positions (sent_at) WHERE settled_to < sent_to;

-- A job goes on as it began: with the stored bytes, and with no look at newer records.
UPDATE replays SET plan = '{"as_stored":' || CASE WHEN plan LIKE '%"from_origin":true%' THEN 'false' ELSE 'true' END
  || ',"accept":["stale","rewritten"],' || substr(replace(plan, ',"traced_only":true', ''), 2);

-- Letters that an automatic rule leaves open for a risk.
CREATE TABLE blocked_rules (
  rule TEXT COLLATE "C" NOT NULL,
  risk TEXT COLLATE "C" NOT NULL,
  letters BIGINT NOT NULL,
  example BYTEA NOT NULL,
  seen_at BIGINT NOT NULL
);

-- A digest of the masks under which the mirror's documents, and the alerts, were made.
ALTER TABLE mirror ADD COLUMN masks BIGINT;
ALTER TABLE alert_checks ADD COLUMN masks BIGINT;

-- Purges that have not ended. A row holds the text to erase, and goes with it.
CREATE TABLE purges (
  id TEXT COLLATE "C" PRIMARY KEY,
  request TEXT COLLATE "C" NOT NULL,        -- JSON
  owner TEXT COLLATE "C",
  lease_until BIGINT NOT NULL DEFAULT 0
);

-- A cause has one or more of these. Those of a family differ only in their patterns.
CREATE TABLE fingerprints (
  id BIGINT PRIMARY KEY,
  family BIGINT NOT NULL,
  cause TEXT COLLATE "C" NOT NULL,
  kind TEXT COLLATE "C" NOT NULL,        -- plain, template, overflow, or pinned, which the learner leaves alone
  home TEXT COLLATE "C",                 -- its cause before a person merged that
  type TEXT COLLATE "C",
  frame TEXT COLLATE "C",
  pattern TEXT COLLATE "C" NOT NULL,
  title TEXT COLLATE "C"
);
CREATE INDEX fingerprints_by_family ON fingerprints (family);
CREATE INDEX fingerprints_by_cause ON fingerprints (cause);
-- With none, its letters have yet to be grouped by fingerprints.
ALTER TABLE dimension_sets ADD COLUMN fingerprint BIGINT;
CREATE INDEX dimension_sets_by_fingerprint ON dimension_sets (fingerprint);
CREATE INDEX dimension_sets_by_cause ON dimension_sets (cause);
-- Whether it was a part of another cause, and so is no news.
ALTER TABLE causes ADD COLUMN is_part BIGINT NOT NULL DEFAULT 0;
CREATE TABLE merged_causes (id TEXT COLLATE "C" PRIMARY KEY, cause TEXT COLLATE "C" NOT NULL);
CREATE INDEX merged_causes_by_cause ON merged_causes (cause);
