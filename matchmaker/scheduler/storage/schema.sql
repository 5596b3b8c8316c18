-- Version 1. An ad is a JSON object: a list holds an expression's text, and null hides the cluster's attribute.
PRAGMA application_id = 1296125009;
PRAGMA user_version = 1;

CREATE TABLE counters (kind TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE clusters (id INTEGER PRIMARY KEY, ad TEXT NOT NULL);

-- `serial` numbers the transaction that wrote the row, so that the daemon reads only what is new to it.
CREATE TABLE jobs (
    cluster INTEGER NOT NULL, proc INTEGER NOT NULL, universe INTEGER NOT NULL,
    serial INTEGER NOT NULL, run TEXT, ad TEXT NOT NULL,
    PRIMARY KEY (cluster, proc)
) WITHOUT ROWID;
CREATE INDEX jobs_by_serial ON jobs (serial);
CREATE INDEX grid_jobs ON jobs (universe) WHERE universe = 9;

CREATE TABLE history (
    id INTEGER PRIMARY KEY, cluster INTEGER NOT NULL, proc INTEGER NOT NULL,
    serial INTEGER NOT NULL, run TEXT, ad TEXT NOT NULL,
    UNIQUE (cluster, proc)
);
CREATE INDEX history_by_serial ON history (serial);

-- `log` is the job's event log, until the event has been written there.
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL,
    cluster INTEGER NOT NULL, proc INTEGER NOT NULL, details TEXT NOT NULL, log TEXT
);
CREATE INDEX events_by_job ON events (cluster, proc);
CREATE INDEX unlogged_events ON events (id) WHERE log IS NOT NULL;

-- Slots, runs, accounts and the rest of `RecordKind`. The key and the value are both JSON.
CREATE TABLE records (
    kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;
