"""The history's tables and views, as a list of migrations."""

# Times are seconds since the epoch. Columns that hold JSON say so. `hosts.survey` holds a `Preflight`, and the host
# value `kept` holds `WorkloadContext.saved_state`.
_TABLES = """
CREATE TABLE experiments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    imported INTEGER NOT NULL,
    recipe TEXT NOT NULL,                      -- JSON, whole and resolved
    seed INTEGER,
    rounds INTEGER,
    margin REAL NOT NULL,
    baseline TEXT NOT NULL,
    command TEXT NOT NULL,
    ssh_config TEXT,
    version TEXT NOT NULL,
    warnings TEXT NOT NULL,                    -- JSON
    note TEXT NOT NULL DEFAULT '',
    started REAL NOT NULL,
    stop_requested INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE hosts (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    status TEXT NOT NULL,
    restored INTEGER NOT NULL,
    error TEXT,
    ended REAL,
    profiles TEXT NOT NULL,                    -- JSON
    warnings TEXT NOT NULL,                    -- JSON
    facts TEXT NOT NULL,                       -- JSON, as found
    plan TEXT NOT NULL,                        -- JSON
    survey TEXT NOT NULL,                      -- JSON
    UNIQUE (experiment, host)
);
CREATE TABLE host_values (                     -- what changes while an experiment runs
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    name TEXT NOT NULL,                        -- progress, facts or kept
    value TEXT NOT NULL,                       -- JSON
    UNIQUE (experiment, host, name)
);
CREATE TABLE states (
    id INTEGER PRIMARY KEY,
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    state TEXT NOT NULL                        -- JSON
);
CREATE INDEX states_by_experiment ON states (experiment);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    "case" TEXT NOT NULL,
    profile TEXT NOT NULL,
    round INTEGER,
    attempt INTEGER NOT NULL,
    status TEXT NOT NULL,                      -- 'failed' until the run is finished
    headline TEXT NOT NULL,
    warnings TEXT NOT NULL,                    -- JSON
    error TEXT,
    kind TEXT NOT NULL,
    params TEXT NOT NULL,                      -- JSON
    identity TEXT NOT NULL,                    -- JSON
    state INTEGER REFERENCES states,
    command TEXT NOT NULL,
    started REAL,
    ended REAL
);
CREATE INDEX runs_by_experiment ON runs (experiment);
CREATE INDEX runs_by_state ON runs (state);
CREATE TABLE metrics (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    metric TEXT NOT NULL,
    value REAL NOT NULL,
    better TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE TABLE outputs (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    output TEXT NOT NULL
);
CREATE TABLE samples (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    elapsed_s REAL NOT NULL,
    time REAL,
    warmup INTEGER NOT NULL,
    rate REAL NOT NULL,
    latency_us REAL,
    p99_us REAL,
    PRIMARY KEY (run, elapsed_s)
) WITHOUT ROWID;
CREATE TABLE cores (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,                        -- may be the load host
    time REAL NOT NULL,
    run INTEGER,
    cpus TEXT NOT NULL,                        -- such as 0-3,8
    shares BLOB NOT NULL,                      -- zlib of a percent for each CPU: all user, system, irq, iowait, steal
    context_switches_per_s REAL NOT NULL
);
CREATE INDEX cores_by_time ON cores (experiment, host, time);
CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    time REAL NOT NULL,
    host TEXT NOT NULL,
    kind TEXT NOT NULL,                        -- command, event, warning or result
    text TEXT NOT NULL
);
CREATE INDEX log_by_experiment ON log (experiment);
CREATE TABLE reboots (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    host TEXT NOT NULL,
    seconds REAL NOT NULL
);
CREATE TABLE remembered_hosts (host TEXT NOT NULL UNIQUE);
"""

_VIEWS = """
CREATE VIEW results AS
SELECT r.experiment, e.name AS recipe, r.host, r."case", r.profile, r.round, r.attempt, r.status,
       m.metric, m.value, m.better, m.metric = r.headline AS headline, r.profile = e.baseline AS baseline,
       strftime('%Y-%m-%dT%H:%M:%SZ', r.started, 'unixepoch') AS started, r.id AS run
FROM runs r JOIN experiments e ON e.id = r.experiment JOIN metrics m ON m.run = r.id;

CREATE VIEW timeline AS
SELECT r.experiment, r.host, r."case", r.profile, r.round, r.attempt, r.status,
       s.elapsed_s, s.warmup, s.rate, s.latency_us, s.p99_us,
       strftime('%Y-%m-%dT%H:%M:%SZ', s.time, 'unixepoch') AS time, r.id AS run
FROM runs r JOIN samples s ON s.run = r.id;

CREATE VIEW machines AS
SELECT experiment, host, status, restored, json_extract(facts, '$.model') AS model,
       json_extract(facts, '$.cpus') AS cpus, json_extract(facts, '$.kernel') AS kernel,
       json_extract(facts, '$.microcode') AS microcode, json_extract(facts, '$.cmdline') AS cmdline,
       json_extract(facts, '$.virtualisation') AS virtualisation
FROM hosts;
"""

MIGRATIONS = {"format_1": _TABLES + _VIEWS}
"""SQL scripts by name, in order. Histories record the names, so never rename or change a released one: add another."""
