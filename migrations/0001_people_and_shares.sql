CREATE TYPE site_role AS ENUM ('user', 'admin', 'auditor');
CREATE TYPE group_role AS ENUM ('member', 'supervisor', 'it_admin');
CREATE TYPE secret_kind AS ENUM ('session', 'api_token', 'password_link', 'setup_link', 'feed');

CREATE TABLE users (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    login         text NOT NULL CONSTRAINT login_is_free UNIQUE,
    cluster_login text NOT NULL CONSTRAINT cluster_login_is_free UNIQUE,
    name          text NOT NULL,
    email         text NOT NULL,
    -- Login, name and email in lower case. Berth folds case itself: under locale C, lower() misses non-ASCII letters.
    folded        text NOT NULL,
    site_role     site_role NOT NULL DEFAULT 'user',
    active        boolean NOT NULL DEFAULT true,
    time_zone     text,
    -- It stays set when an identity is unlinked, so that its holder cannot come back by a reset link.
    is_directory_only boolean NOT NULL DEFAULT false,
    mail_progress boolean NOT NULL DEFAULT true,
    mail_digest   boolean NOT NULL DEFAULT false,
    -- When their next digest is due. One is, at once, when they turn it off.
    digest_at     timestamptz,
    password_hash text
);
CREATE INDEX ON users (lower(email));
CREATE INDEX ON users (id) WHERE site_role = 'admin';
CREATE INDEX ON users (login) WHERE login <> cluster_login;
CREATE INDEX ON users (digest_at) WHERE digest_at IS NOT NULL;

-- Who a directory says that a user is.
CREATE TABLE identities (
    issuer  text NOT NULL,
    subject text NOT NULL,
    user_id bigint NOT NULL REFERENCES users,
    -- The mappings that have given them a role.
    mapped  jsonb NOT NULL DEFAULT '[]',
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)
);

-- Cookies, API tokens, calendar feeds and one-time links. Only their hashes are kept.
CREATE TABLE secrets (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE,
    kind       secret_kind NOT NULL,
    user_id    bigint REFERENCES users,
    label      text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL,
    expires_at timestamptz,
    is_read_only boolean NOT NULL DEFAULT false,
    CHECK ((user_id IS NULL) = (kind = 'setup_link'))
);
CREATE INDEX ON secrets (user_id);
CREATE INDEX ON secrets (expires_at);

-- Keyed by what was typed, so that unknown logins are throttled exactly like real ones.
CREATE TABLE sign_in_attempts (
    login_hash bytea PRIMARY KEY,
    attempts   integer NOT NULL,
    last_at    timestamptz NOT NULL
);

CREATE TABLE groups (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name   text NOT NULL,
    folded text NOT NULL CONSTRAINT group_name_is_free UNIQUE
);

CREATE TABLE group_members (
    group_id bigint NOT NULL REFERENCES groups ON DELETE CASCADE,
    user_id  bigint NOT NULL REFERENCES users,
    role     group_role NOT NULL,
    PRIMARY KEY (group_id, user_id)
);
CREATE INDEX ON group_members (user_id);

CREATE TABLE join_requests (
    group_id   bigint NOT NULL REFERENCES groups ON DELETE CASCADE,
    user_id    bigint NOT NULL REFERENCES users,
    reason     text NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (group_id, user_id)
);

-- However someone gets into a group, their asking is over.
CREATE FUNCTION forget_join_requests() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM join_requests j USING joined m WHERE (j.group_id, j.user_id) = (m.group_id, m.user_id);
    RETURN NULL;
END $$;
CREATE TRIGGER forget_join_requests AFTER INSERT ON group_members REFERENCING NEW TABLE AS joined
    FOR EACH STATEMENT EXECUTE FUNCTION forget_join_requests();

-- For a period, the stand-in decides on whatever waits for the approver.
CREATE TABLE stand_ins (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    approver_id bigint NOT NULL REFERENCES users,
    stand_in_id bigint NOT NULL REFERENCES users CHECK (stand_in_id <> approver_id),
    starts_at   timestamptz NOT NULL,
    ends_at     timestamptz NOT NULL
);
CREATE INDEX ON stand_ins (stand_in_id);
CREATE INDEX ON stand_ins (approver_id);

-- One row for each cluster that the settings have ever named.
CREATE TABLE clusters (
    name        text PRIMARY KEY,
    paused      boolean NOT NULL DEFAULT false,
    facts       jsonb,
    -- Whether Berth's login may do all that a step can need.
    full_rights boolean NOT NULL DEFAULT false,
    -- Changes with whatever holds its nodes, so that a process can keep that in memory.
    occupancy   uuid NOT NULL DEFAULT gen_random_uuid(),
    -- The time for which its finished jobs have been read.
    history_from timestamptz,
    history_until timestamptz,
    -- For a cluster that Berth cannot read: what it holds, by its admins' word.
    reported    jsonb
);

CREATE TABLE shares (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name             text NOT NULL CONSTRAINT share_name_is_free UNIQUE,
    cluster          text NOT NULL REFERENCES clusters,
    group_id         bigint NOT NULL CONSTRAINT group_has_shares REFERENCES groups,
    account          text NOT NULL CHECK (account <> 'root'),
    -- If set, this carries the share, and the account is its parent's.
    qos              text,
    carrier          text NOT NULL GENERATED ALWAYS AS (coalesce('qos ' || qos, account)) STORED,
    parent_id        bigint CONSTRAINT share_has_children REFERENCES shares,
    fair_share       bigint,
    priority_factor  double precision CHECK (priority_factor > 0 AND priority_factor <= 1),
    -- Amounts by resource, memory in MiB.
    entitlement      jsonb NOT NULL DEFAULT '{}',
    ceiling          jsonb NOT NULL DEFAULT '{}',
    per_member       jsonb NOT NULL DEFAULT '{}',
    open_to_managers boolean NOT NULL DEFAULT false,
    starts_at        timestamptz,
    ends_at          timestamptz,
    -- The notices about its end that are still to be sent, the one at the end included.
    remind_at        timestamptz[] NOT NULL DEFAULT '{}',
    budget           jsonb NOT NULL DEFAULT '{}',
    entitlement_checked_on date,
    entitlement_nudged     boolean NOT NULL DEFAULT false,
    members_from_scheduler boolean NOT NULL DEFAULT false,
    -- Just adopted: where the scheduler differs, it has been edited since it was read, and is not overwritten.
    adopting         boolean NOT NULL DEFAULT false,
    CONSTRAINT carrier_is_free UNIQUE (cluster, carrier),
    UNIQUE (id, group_id)
);
CREATE INDEX ON shares (group_id);
CREATE INDEX ON shares (parent_id);
CREATE INDEX ON shares (cluster) WHERE members_from_scheduler;
CREATE INDEX ON shares (cluster, account);

-- The hours that a share with a budget has spent.
CREATE TABLE budget_use (
    share_id      bigint PRIMARY KEY REFERENCES shares ON DELETE CASCADE,
    -- Final up to `settled_until`. The rest of `spent` is counted afresh each time, as job records can be late.
    settled       jsonb NOT NULL DEFAULT '{}',
    settled_until timestamptz NOT NULL,
    spent         jsonb NOT NULL DEFAULT '{}',
    warned_at_percent integer NOT NULL DEFAULT 0
);

-- The second key makes leaving a group leave its shares.
CREATE TABLE share_members (
    share_id bigint NOT NULL,
    group_id bigint NOT NULL,
    user_id  bigint NOT NULL,
    PRIMARY KEY (share_id, user_id),
    FOREIGN KEY (share_id, group_id) REFERENCES shares (id, group_id) ON DELETE CASCADE,
    FOREIGN KEY (group_id, user_id) REFERENCES group_members ON DELETE CASCADE
);
CREATE INDEX ON share_members (user_id, group_id);
