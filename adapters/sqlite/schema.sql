-- Stored format 1. Times are Unix milliseconds.

CREATE TABLE threads (
    id               INTEGER PRIMARY KEY,
    name             TEXT NOT NULL UNIQUE,
    platform         TEXT NOT NULL,
    format           INTEGER NOT NULL,
    fence            INTEGER NOT NULL,           -- the lease, or 0
    released_by      INTEGER NOT NULL DEFAULT 0, -- the lease that the latest change gave up, or 0
    failures         INTEGER NOT NULL DEFAULT 0,
    due              INTEGER,                    -- a timer or the lease's end; NULL with no lease, timer or input
    last_input       INTEGER NOT NULL,
    consumed         INTEGER NOT NULL DEFAULT 0,
    version          INTEGER NOT NULL DEFAULT 0,
    committed_at     INTEGER NOT NULL DEFAULT 0,
    transcript_start INTEGER NOT NULL DEFAULT 0,
    transcript_end   INTEGER NOT NULL DEFAULT 0,
    state            BLOB
);
CREATE INDEX threads_due ON threads (platform, due, format) WHERE due IS NOT NULL;
CREATE INDEX threads_committed ON threads (committed_at, name) WHERE version > 0;

CREATE TABLE inbox (
    thread INTEGER NOT NULL,
    seq    INTEGER NOT NULL,
    data   BLOB,
    PRIMARY KEY (thread, seq)
) WITHOUT ROWID;

CREATE TABLE transcript (
    thread   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    data     BLOB,
    UNIQUE (thread, position)
);

CREATE TABLE tags (
    tag    TEXT NOT NULL,
    thread INTEGER NOT NULL,
    PRIMARY KEY (tag, thread)
) WITHOUT ROWID;
CREATE INDEX tags_thread ON tags (thread);

-- Keys of submissions. They name their thread because they outlive it.
CREATE TABLE seen (
    thread  TEXT NOT NULL,
    key     TEXT NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (thread, key)
) WITHOUT ROWID;
CREATE INDEX seen_expires ON seen (expires);

CREATE TABLE uses (
    key     TEXT NOT NULL,
    expires INTEGER NOT NULL
);
CREATE INDEX uses_key ON uses (key, expires);

CREATE TABLE shared (
    key   TEXT PRIMARY KEY,
    value BLOB NOT NULL
);

CREATE TABLE counters (
    period TEXT NOT NULL,
    name   TEXT NOT NULL,
    total  INTEGER NOT NULL,
    PRIMARY KEY (period, name)
) WITHOUT ROWID;

CREATE TABLE holds (
    reservation TEXT NOT NULL,
    period      TEXT NOT NULL,
    name        TEXT NOT NULL,
    amount      INTEGER NOT NULL,
    expires     INTEGER NOT NULL
);
CREATE INDEX holds_reservation ON holds (reservation);
CREATE INDEX holds_counter ON holds (period, name, expires, amount);

CREATE TABLE settled (
    reservation TEXT PRIMARY KEY,
    expires     INTEGER NOT NULL
) WITHOUT ROWID;

-- Chain 0 of the audit log, which takes every new row.
CREATE TABLE audit (
    seq  INTEGER PRIMARY KEY,
    at   INTEGER NOT NULL,
    link TEXT NOT NULL,
    data BLOB
);
CREATE INDEX audit_at ON audit (at);

-- Chains other than 0, restored from a store that has several. They never grow.
CREATE TABLE moved_audit (
    chain INTEGER NOT NULL,
    seq   INTEGER NOT NULL,
    at    INTEGER NOT NULL,
    link  TEXT NOT NULL,
    data  BLOB,
    UNIQUE (chain, seq)
);
CREATE INDEX moved_audit_at ON moved_audit (chain, at, seq);

CREATE TABLE audit_head (
    chain INTEGER PRIMARY KEY,
    seq   INTEGER NOT NULL,
    at    INTEGER NOT NULL,
    link  TEXT NOT NULL
);
INSERT INTO audit_head VALUES (0, 0, 0, '');

PRAGMA user_version = 1;
