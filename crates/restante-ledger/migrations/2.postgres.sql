-- Plain names.
ALTER TABLE duties RENAME TO leader_leases;
ALTER TABLE landings RENAME TO sent_positions;
ALTER TABLE profiles RENAME TO dimension_sets;
ALTER TABLE letters RENAME COLUMN profile TO dimensions;
ALTER TABLE counts RENAME COLUMN profile TO dimensions;
ALTER TABLE replays RENAME COLUMN flight TO batch;
ALTER TABLE replays RENAME COLUMN flight_at TO batch_at;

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

-- Letters up to this seq have been compared with their origins.
ALTER TABLE ledger ADD COLUMN originals_to BIGINT NOT NULL DEFAULT 0;
-- Consumers whose letters were seen to differ from their origins, and whether in more than white space and order.
CREATE TABLE rewriters (consumer TEXT COLLATE "C" PRIMARY KEY, changes BIGINT NOT NULL);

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
ALTER INDEX letters_pkey RENAME TO letters_1_pkey;
ALTER TABLE letters_1 DROP CONSTRAINT letters_id_key;
ALTER INDEX landings_pkey RENAME TO sent_positions_pkey;

-- Collectors number their letters side by side.
CREATE SEQUENCE letter_numbers;
SELECT setval('letter_numbers', letters + 1, false) FROM ledger;

-- Narrow, so that filters and changes of state touch few pages.
CREATE TABLE letters (
  seq BIGINT PRIMARY KEY,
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
  partition INTEGER,
  size INTEGER NOT NULL,
  fresh INTEGER NOT NULL,          -- whether it is from after rules_from
  id BYTEA NOT NULL UNIQUE,
  state TEXT COLLATE "C" NOT NULL,
  parent BYTEA,
  -- With no index on the state, and room on the page, a change among the other states touches no index.
  is_open BOOLEAN GENERATED ALWAYS AS (state = 'open') STORED
) WITH (fillfactor = 60);
CREATE INDEX letters_by_time ON letters (failed_at);
CREATE INDEX letters_open ON letters (failed_at) WHERE is_open;
CREATE INDEX letters_by_dimensions ON letters (dimensions, failed_at);
CREATE INDEX letters_by_parent ON letters (parent) WHERE parent IS NOT NULL;

-- The contents of up to 64 letters. Each section is compressed by itself, so that a reader takes only what it needs.
CREATE TABLE blocks (
  id BIGINT PRIMARY KEY,       -- the seq of the first letter that it had
  seqs BYTEA NOT NULL,
  dictionaries BYTEA NOT NULL,
  names BYTEA NOT NULL,
  failures BYTEA NOT NULL,
  details BYTEA NOT NULL,
  diagnostics BYTEA NOT NULL,
  payloads BYTEA NOT NULL
);
ALTER TABLE blocks ALTER seqs SET STORAGE MAIN, ALTER dictionaries SET STORAGE MAIN, ALTER names SET STORAGE EXTERNAL,
  ALTER failures SET STORAGE EXTERNAL, ALTER details SET STORAGE EXTERNAL, ALTER diagnostics SET STORAGE EXTERNAL,
  ALTER payloads SET STORAGE EXTERNAL;
-- Its version when letters last got other dictionaries.
ALTER TABLE ledger ADD COLUMN repacked BIGINT NOT NULL DEFAULT 0;

-- Letters that wait for a schema that the registry has not given yet.
CREATE TABLE awaiting (seq BIGINT PRIMARY KEY, schema BIGINT NOT NULL);
CREATE INDEX awaiting_by_schema ON awaiting (schema);

-- About 1,000 of a job's sends, in their order.
CREATE TABLE send_pages (
  id BIGINT PRIMARY KEY,
  replay BIGINT NOT NULL,
  held BIGINT NOT NULL,         -- how many are pending or sending
  sending BIGINT NOT NULL,
  sends BYTEA NOT NULL           -- MessagePack
);
ALTER TABLE send_pages ALTER sends SET STORAGE EXTERNAL;
CREATE INDEX send_pages_by_replay ON send_pages (replay, id);
CREATE INDEX send_pages_held ON send_pages (replay, id) WHERE held > 0;

-- Between which offsets some sends of a page landed.
CREATE TABLE landings (
  topic TEXT COLLATE "C" NOT NULL,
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
CREATE TABLE refusals (seq BIGINT NOT NULL, replay BIGINT NOT NULL, error TEXT COLLATE "C" NOT NULL, PRIMARY KEY (seq, replay));
CREATE INDEX refusals_by_replay ON refusals (replay);

-- Whether it is still claiming its letters.
ALTER TABLE replays ADD COLUMN claiming BIGINT NOT NULL DEFAULT 0;
CREATE INDEX replays_by_status ON replays (status, ended_at);
CREATE INDEX replays_by_actor ON replays (actor, seq);
CREATE INDEX audit_by_actor ON audit (actor, seq);
CREATE INDEX audit_losses ON audit (at) WHERE action = 'lost';
-- So that one condition serves letters and their counts.
ALTER TABLE counts ADD COLUMN is_open BOOLEAN GENERATED ALWAYS AS (state = 'open') STORED;

-- Sends by what receipts say of them.
ALTER TABLE replays ADD COLUMN confirmed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN skipped BIGINT NOT NULL DEFAULT 0;
ALTER TABLE replays ADD COLUMN unconfirmed BIGINT NOT NULL DEFAULT 0;
CREATE TABLE receipt_positions (
  cluster TEXT COLLATE "C" NOT NULL,
  topic TEXT COLLATE "C" NOT NULL,
  partition BIGINT NOT NULL,
  topic_id TEXT COLLATE "C",
  next BIGINT NOT NULL,
  PRIMARY KEY (cluster, topic, partition)
);
CREATE TABLE receipt_counts (result TEXT COLLATE "C" PRIMARY KEY, n BIGINT NOT NULL);
-- The groups that have sent receipts for a topic.
CREATE TABLE receipt_senders (
  cluster TEXT COLLATE "C" NOT NULL,
  name TEXT COLLATE "C" NOT NULL,
  topic TEXT COLLATE "C" NOT NULL,
  filtered BIGINT,              -- the latest replay for others that it skipped, unless it has handled one since
  PRIMARY KEY (cluster, name, topic)
);
CREATE INDEX sent_positions_by_topic ON sent_positions (topic, replay);

-- The team as whose member the actor made a change.
ALTER TABLE audit ADD COLUMN team TEXT COLLATE "C";
CREATE INDEX audit_by_team ON audit (team, seq) WHERE team IS NOT NULL;
-- What seals the sessions of people, and the sessions that wait for a terminal to fetch them.
CREATE TABLE session_key (id BIGINT PRIMARY KEY, secret TEXT COLLATE "C" NOT NULL);
CREATE TABLE terminal_sessions (id TEXT COLLATE "C" PRIMARY KEY, session TEXT COLLATE "C" NOT NULL, until BIGINT NOT NULL);

-- The console's forms that have been sent, so that each acts once.
CREATE TABLE submissions (id TEXT COLLATE "C" PRIMARY KEY, at BIGINT NOT NULL, result TEXT COLLATE "C");
CREATE INDEX submissions_by_time ON submissions (at);
-- The error that a job's process is waiting out.
ALTER TABLE replays ADD COLUMN trouble TEXT COLLATE "C";
CREATE INDEX audit_by_action ON audit (action, seq);
