-- Plain names.
ALTER TABLE duties RENAME TO leader_leases;
ALTER TABLE landings RENAME TO sent_positions;
ALTER TABLE profiles RENAME TO dimension_sets;
ALTER TABLE letters RENAME COLUMN profile TO dimensions;
ALTER TABLE counts RENAME COLUMN profile TO dimensions;
ALTER TABLE replays RENAME COLUMN flight TO batch;
ALTER TABLE replays RENAME COLUMN flight_at TO batch_at;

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

-- Letters up to this seq have been compared with their origins.
ALTER TABLE ledger ADD COLUMN originals_to BIGINT NOT NULL DEFAULT 0;
-- Consumers whose letters were seen to differ from their origins, and whether in more than white space and order.
CREATE TABLE rewriters (consumer TEXT PRIMARY KEY, changes BIGINT NOT NULL);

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
  rule TEXT NOT NULL,
  risk TEXT NOT NULL,
  letters BIGINT NOT NULL,
  example BLOB NOT NULL,
  seen_at BIGINT NOT NULL
);

-- A digest of the masks under which the mirror's documents, and the alerts, were made.
ALTER TABLE mirror ADD COLUMN masks BIGINT;
ALTER TABLE alert_checks ADD COLUMN masks BIGINT;

-- Purges that have not ended. A row holds the text to erase, and goes with it.
CREATE TABLE purges (
  id TEXT PRIMARY KEY,
  request TEXT NOT NULL,        -- JSON
  owner TEXT,
  lease_until BIGINT NOT NULL DEFAULT 0
);

-- A cause has one or more of these. Those of a family differ only in their patterns.
CREATE TABLE fingerprints (
  id BIGINT PRIMARY KEY,
  family BIGINT NOT NULL,
  cause TEXT NOT NULL,
  kind TEXT NOT NULL,        -- plain, template, overflow, or pinned, which the learner leaves alone
  home TEXT,                 -- its cause before a person merged that
  type TEXT,
  frame TEXT,
  pattern TEXT NOT NULL,
  title TEXT
);
CREATE INDEX fingerprints_by_family ON fingerprints (family);
CREATE INDEX fingerprints_by_cause ON fingerprints (cause);
-- With none, its letters have yet to be grouped by fingerprints.
ALTER TABLE dimension_sets ADD COLUMN fingerprint BIGINT;
CREATE INDEX dimension_sets_by_fingerprint ON dimension_sets (fingerprint);
CREATE INDEX dimension_sets_by_cause ON dimension_sets (cause);
-- Whether it was a part of another cause, and so is no news.
ALTER TABLE causes ADD COLUMN is_part BIGINT NOT NULL DEFAULT 0;
CREATE TABLE merged_causes (id TEXT PRIMARY KEY, cause TEXT NOT NULL);
CREATE INDEX merged_causes_by_cause ON merged_causes (cause);

-- Letters, their contents and their sends get a new layout. `upgrade` moves the rows over in steps, and drops the old tables.
DROP INDEX letters_by_time;
DROP INDEX letters_open;
DROP INDEX letters_by_profile;
DROP INDEX letters_by_parent;
DROP INDEX contents_waiting;
DROP INDEX sends_by_letter;
DROP INDEX sends_by_place;
DROP INDEX history_by_audit;
ALTER TABLE letters RENAME TO letters_1;

-- Narrow, so that filters and changes of state touch few pages.
CREATE TABLE letters (
  seq INTEGER PRIMARY KEY,
  dimensions BIGINT NOT NULL,
  version BIGINT NOT NULL,      -- the ledger's, when the state was set
  failed_at BIGINT NOT NULL,
  stored_at BIGINT NOT NULL,
  changed_at BIGINT NOT NULL,   -- when the state was set, here or in the ledger that it came from
  position BIGINT,              -- the origin's offset
  block BIGINT NOT NULL,
  send_page BIGINT,             -- that of its latest send
  repeats BIGINT NOT NULL,
  replays BIGINT NOT NULL,
  partition BIGINT,
  size BIGINT NOT NULL,
  fresh BIGINT NOT NULL,          -- whether it is from after rules_from
  id BLOB NOT NULL UNIQUE,
  state TEXT NOT NULL,
  parent BLOB
);
CREATE INDEX letters_by_time ON letters (failed_at);
CREATE INDEX letters_open ON letters (failed_at) WHERE state = 'open';
CREATE INDEX letters_by_dimensions ON letters (dimensions, failed_at);
CREATE INDEX letters_by_parent ON letters (parent) WHERE parent IS NOT NULL;

-- The contents of up to 64 letters. Each section is compressed by itself, so that a reader takes only what it needs.
CREATE TABLE blocks (
  id INTEGER PRIMARY KEY,       -- the seq of the first letter that it had
  seqs BLOB NOT NULL,
  dictionaries BLOB NOT NULL,
  names BLOB NOT NULL,
  failures BLOB NOT NULL,
  details BLOB NOT NULL,
  diagnostics BLOB NOT NULL,
  payloads BLOB NOT NULL
);
-- Its version when letters last got other dictionaries.
ALTER TABLE ledger ADD COLUMN repacked BIGINT NOT NULL DEFAULT 0;

-- Letters that wait for a schema that the registry has not given yet.
CREATE TABLE awaiting (seq INTEGER PRIMARY KEY, schema BIGINT NOT NULL);
CREATE INDEX awaiting_by_schema ON awaiting (schema);

-- About 1,000 of a job's sends, in their order.
CREATE TABLE send_pages (
  id INTEGER PRIMARY KEY,
  replay BIGINT NOT NULL,
  held BIGINT NOT NULL,         -- how many are pending or sending
  sending BIGINT NOT NULL,
  sends BLOB NOT NULL           -- MessagePack
);
CREATE INDEX send_pages_by_replay ON send_pages (replay, id);
CREATE INDEX send_pages_held ON send_pages (replay, id) WHERE held > 0;

-- Between which offsets some sends of a page landed.
CREATE TABLE landings (
  topic TEXT NOT NULL,
  partition BIGINT NOT NULL,
  low BIGINT NOT NULL,
  high BIGINT NOT NULL,
  sent_position BIGINT NOT NULL,
  page BIGINT NOT NULL
);
CREATE INDEX landings_by_offset ON landings (topic, partition, high);

-- Of the consumer and the sent key and value, where nothing else would tell a bounce.
CREATE TABLE send_digests (digest BIGINT NOT NULL, page BIGINT NOT NULL, PRIMARY KEY (digest, page));

-- Why a letter could not be sent.
CREATE TABLE refusals (seq BIGINT NOT NULL, replay BIGINT NOT NULL, error TEXT NOT NULL, PRIMARY KEY (seq, replay));
CREATE INDEX refusals_by_replay ON refusals (replay);

-- Whether it is still claiming its letters.
ALTER TABLE replays ADD COLUMN claiming BIGINT NOT NULL DEFAULT 0;
CREATE INDEX replays_by_status ON replays (status, ended_at);
CREATE INDEX replays_by_actor ON replays (actor, seq);
CREATE INDEX audit_by_actor ON audit (actor, seq);
CREATE INDEX audit_losses ON audit (at) WHERE action = 'lost';

-- Sends by what receipts say of them.
ALTER TABLE replays ADD COLUMN confirmed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN skipped BIGINT NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN unconfirmed BIGINT NOT NULL DEFAULT 0;
CREATE TABLE receipt_positions (
  cluster TEXT NOT NULL,
  topic TEXT NOT NULL,
  partition BIGINT NOT NULL,
  topic_id TEXT,
  next BIGINT NOT NULL,
  PRIMARY KEY (cluster, topic, partition)
);
CREATE TABLE receipt_counts (result TEXT PRIMARY KEY, n BIGINT NOT NULL);
-- The groups that have sent receipts for a topic.
CREATE TABLE receipt_senders (
  cluster TEXT NOT NULL,
  name TEXT NOT NULL,
  topic TEXT NOT NULL,
  filtered BIGINT,              -- the latest replay for others that it skipped, unless it has handled one since
  PRIMARY KEY (cluster, name, topic)
);
CREATE INDEX sent_positions_by_topic ON sent_positions (topic, replay);

-- The team as whose member the actor made a change.
ALTER TABLE audit ADD COLUMN team TEXT;
CREATE INDEX audit_by_team ON audit (team, seq) WHERE team IS NOT NULL;
-- What seals the sessions of people, and the sessions that wait for a terminal to fetch them.
CREATE TABLE session_key (id BIGINT PRIMARY KEY, secret TEXT NOT NULL);
CREATE TABLE terminal_sessions (id TEXT PRIMARY KEY, session TEXT NOT NULL, until BIGINT NOT NULL);

-- The console's forms that have been sent, so that each acts once.
CREATE TABLE submissions (id TEXT PRIMARY KEY, at BIGINT NOT NULL, result TEXT);
CREATE INDEX submissions_by_time ON submissions (at);
-- The error that a job's process is waiting out.
ALTER TABLE replays ADD COLUMN trouble TEXT;
CREATE INDEX audit_by_action ON audit (action, seq);
