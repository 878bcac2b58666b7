-- Both databases take this as it is. Times are milliseconds since the epoch.

-- One row. The counter is kept apart, so that it does not go back when old events are deleted.
CREATE TABLE telemetry_state (
    last_sequence BIGINT NOT NULL,
    relay_holder BIGINT NOT NULL,
    relay_until BIGINT NOT NULL
);
INSERT INTO telemetry_state VALUES (0, 0, 0);

CREATE TABLE telemetry_events (
    id TEXT PRIMARY KEY,
    sequence BIGINT NOT NULL,
    device_id TEXT NOT NULL,
    model TEXT NOT NULL,
    firmware TEXT,
    reported_at BIGINT NOT NULL,
    stored_at BIGINT NOT NULL,
    -- JSON: a value and a unit for each metric.
    metrics TEXT NOT NULL,
    raw TEXT NOT NULL
);
CREATE INDEX telemetry_events_by_device ON telemetry_events (device_id, reported_at, sequence);

CREATE TABLE telemetry_latest (
    device_id TEXT NOT NULL,
    metric TEXT NOT NULL,
    -- JSON: a number, a boolean or a string.
    value TEXT NOT NULL,
    unit TEXT,
    reported_at BIGINT NOT NULL,
    PRIMARY KEY (device_id, metric)
);

-- The events that Kafka has yet to acknowledge, each as it is sent.
CREATE TABLE telemetry_outbox (
    sequence BIGINT PRIMARY KEY,
    device_id TEXT NOT NULL,
    message TEXT NOT NULL
);
