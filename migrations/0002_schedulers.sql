-- What the schedulers last showed. Pages read this and never wait for a scheduler.

CREATE TYPE lane AS ENUM ('accounts', 'reservations', 'boosts', 'survey', 'budgets', 'orders', 'history');
CREATE TYPE field_choice AS ENUM ('restore', 'accept', 'allow', 'retry', 'done');

-- How each part of a cluster's loop last went.
CREATE TABLE lanes (
    cluster          text NOT NULL REFERENCES clusters,
    lane             lane NOT NULL,
    read_at          timestamptz,
    -- Until then no page has it read again.
    fresh_until      timestamptz,
    error            text,
    -- What Berth would run if writes were not paused.
    waiting_commands text[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (cluster, lane)
);

CREATE TABLE nodes (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster    text NOT NULL REFERENCES clusters,
    name       text NOT NULL,
    -- Empty once the scheduler no longer lists the node.
    partitions text[] NOT NULL,
    hardware   jsonb NOT NULL,
    usable     boolean NOT NULL,
    reservable boolean NOT NULL,
    -- When the last job running here must end.
    busy_until timestamptz,
    -- The reservation that all of those jobs run in, if there is one.
    busy_in    text,
    jobs       bigint[] NOT NULL,
    UNIQUE (cluster, name)
);

-- Times at which admins take nodes away from everyone.
CREATE TABLE maintenance (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster   text NOT NULL REFERENCES clusters,
    nodes     text[] NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at   timestamptz NOT NULL CHECK (ends_at > starts_at),
    -- Set when it is called off, or ended early.
    ended_at  timestamptz,
    reason    text NOT NULL
);
CREATE INDEX ON maintenance (cluster, ends_at);

-- Every reservation that the scheduler shows, whoever made it.
CREATE TABLE seen_reservations (
    cluster      text PRIMARY KEY REFERENCES clusters,
    reservations jsonb NOT NULL
);

-- Accounts and QOS, named as `shares.carrier` is.
CREATE TABLE seen_carriers (
    cluster text NOT NULL REFERENCES clusters,
    carrier text NOT NULL,
    parent  text,
    limits  jsonb NOT NULL,
    members jsonb NOT NULL,
    PRIMARY KEY (cluster, carrier)
);

CREATE INDEX ON seen_carriers USING gin (members) WITH (fastupdate = off);

CREATE TABLE seen_people (
    cluster text NOT NULL REFERENCES clusters,
    login   text NOT NULL,
    person  jsonb NOT NULL,
    PRIMARY KEY (cluster, login)
);

-- What each carrier's jobs hold now, those of its sub-accounts included, and each person's part of that.
CREATE TABLE seen_usage (
    cluster text NOT NULL REFERENCES clusters,
    carrier text NOT NULL,
    used    jsonb NOT NULL,
    running bigint NOT NULL,
    nodes   bigint NOT NULL,
    PRIMARY KEY (cluster, carrier)
);

-- The scheduler fields that Berth owns, with its last confirmed write to each.
CREATE TABLE owned_fields (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster text NOT NULL REFERENCES clusters,
    lane    lane NOT NULL,
    key     jsonb NOT NULL,
    record  jsonb NOT NULL,
    -- An admin's word on this field, until the loop has taken it in.
    choice  field_choice,
    UNIQUE (cluster, lane, key)
);
CREATE INDEX ON owned_fields ((key ->> 'account'));
CREATE INDEX ON owned_fields (cluster) WHERE record ->> 'status' <> 'in_step';
CREATE INDEX ON owned_fields (cluster, lane) WHERE choice IS NOT NULL;
