-- `firmware` is the report's where it names one. Earlier events have the registry's there, and null here.
ALTER TABLE telemetry_events ADD COLUMN registry_firmware TEXT;
