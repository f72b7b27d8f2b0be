-- The queue's snapshot is replaced as a whole many times an hour, and read again after a crash, so it is not logged.
CREATE UNLOGGED TABLE seen_queues (
    cluster text PRIMARY KEY,
    read_at timestamptz NOT NULL,
    summary json NOT NULL
);

CREATE UNLOGGED TABLE seen_jobs (
    cluster      text COLLATE "C" NOT NULL,
    -- Waiting jobs by priority, then the running ones.
    place        integer NOT NULL,
    array_id     bigint NOT NULL,
    first_task   bigint,
    last_task    bigint,
    login        text COLLATE "C" NOT NULL,
    account      text NOT NULL,
    group_id     bigint,
    is_waiting   boolean NOT NULL,
    is_lingering boolean NOT NULL,
    -- JSON, as text: checking it would take a third of the time of a snapshot.
    job          text NOT NULL,
    standing     text NOT NULL
);
CREATE INDEX ON seen_jobs (place);
CREATE INDEX ON seen_jobs (array_id);
CREATE INDEX ON seen_jobs (login, place);
CREATE INDEX ON seen_jobs (group_id, place);
CREATE INDEX ON seen_jobs (place) WHERE is_lingering;

CREATE TYPE job_outcome AS ENUM ('completed', 'failed', 'cancelled', 'out_of_time', 'out_of_memory');

-- A requeued job has a row for each run.
CREATE TABLE job_history (
    cluster     text NOT NULL,
    ends_at     timestamptz NOT NULL,
    id          bigint NOT NULL,
    name        text NOT NULL,
    login       text NOT NULL,
    account     text NOT NULL,
    qos         text NOT NULL,
    group_id    bigint,
    outcome     job_outcome NOT NULL,
    starts_at   timestamptz NOT NULL,
    minutes     bigint,
    cores       bigint NOT NULL,
    memory_mib  bigint NOT NULL,
    gpus        bigint NOT NULL,
    -- Null where the scheduler did not measure it.
    cpu_seconds double precision,
    peak_mib    bigint,
    gpu_percent double precision,
    PRIMARY KEY (cluster, ends_at, id)
);
CREATE INDEX ON job_history (login, ends_at, id);
CREATE INDEX ON job_history (cluster, account, qos) WHERE group_id IS NULL;

-- The sums of `job_history`, which outlast its rows. Months are the site's.
CREATE TABLE monthly_use (
    month      date NOT NULL,
    group_id   bigint NOT NULL REFERENCES groups ON DELETE CASCADE,
    core_hours double precision NOT NULL,
    gpu_hours  double precision NOT NULL,
    PRIMARY KEY (month, group_id)
);
CREATE INDEX ON monthly_use (group_id);

-- The newest first, so that a report can stop at the month that fills its page.
CREATE FUNCTION months_back(first date, last date, zone text) RETURNS TABLE (month date, starts_at timestamptz, ends_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT day::date, day AT TIME ZONE zone, (day + '1 month') AT TIME ZONE zone FROM generate_series(last::timestamp, first::timestamp, '-1 month') day
$$;

-- A change to one job that an admin, or its owner, has asked for.
CREATE TABLE job_orders (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster    text NOT NULL REFERENCES clusters,
    array_id   bigint NOT NULL,
    job        jsonb NOT NULL,
    login      text NOT NULL,
    change     jsonb NOT NULL,
    reason     text NOT NULL,
    -- Whether the job's owner knows of it.
    is_told    boolean NOT NULL,
    ordered_by bigint REFERENCES users,
    created_at timestamptz NOT NULL,
    due_at     timestamptz NOT NULL,
    closed_at  timestamptz,
    -- Why it was closed without being carried out.
    failure    text
);
CREATE INDEX ON job_orders (array_id);
CREATE UNIQUE INDEX job_has_no_order ON job_orders (cluster, job) WHERE closed_at IS NULL;

CREATE TABLE violations (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id     bigint NOT NULL REFERENCES users,
    at          timestamptz NOT NULL,
    recorded_by bigint REFERENCES users,
    note        text NOT NULL
);
CREATE INDEX ON violations (user_id);

-- No new jobs, on any cluster.
CREATE TABLE restrictions (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id    bigint NOT NULL REFERENCES users,
    imposed_by bigint REFERENCES users,
    reason     text NOT NULL,
    starts_at  timestamptz NOT NULL,
    -- Moved forward when it is lifted early.
    ends_at    timestamptz NOT NULL,
    -- Whether its end has been recorded, and the person told.
    is_closed  boolean NOT NULL DEFAULT false
);
CREATE INDEX ON restrictions (user_id);
CREATE UNIQUE INDEX person_is_unrestricted ON restrictions (user_id) WHERE NOT is_closed;
