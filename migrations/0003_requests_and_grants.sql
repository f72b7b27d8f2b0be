CREATE TYPE request_kind AS ENUM ('reservation', 'boost', 'exception', 'allocation');
CREATE TYPE request_state AS ENUM (
    'draft', 'awaiting_supervisor', 'awaiting_admin', 'changes_requested',
    'approved', 'rejected', 'withdrawn', 'lapsed'
);
CREATE TYPE grant_sync AS ENUM ('pending', 'applied', 'failing', 'drifted');

CREATE TABLE requests (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind            request_kind NOT NULL,
    state           request_state NOT NULL,
    revision        integer NOT NULL DEFAULT 1,
    cluster         text NOT NULL REFERENCES clusters,
    -- Null, with a `new_share`, while it asks for a share that is not there yet.
    share_id        bigint CONSTRAINT share_has_requests REFERENCES shares,
    new_share       text CHECK (new_share IS NOT NULL OR share_id IS NOT NULL),
    -- Set on an exception that was decided with another request, and has its window.
    linked_to       bigint REFERENCES requests,
    -- The share's group when this was filed; it decides who may read it.
    group_id        bigint NOT NULL CONSTRAINT group_has_requests REFERENCES groups,
    filed_by        bigint NOT NULL REFERENCES users,
    owner_id        bigint NOT NULL REFERENCES users,
    title           text NOT NULL,
    reason          text NOT NULL,
    -- A draft is kept as it was typed; a filed request has checked terms instead.
    draft           jsonb,
    terms           jsonb,
    -- The terms as the latest approval left them.
    approved_terms  jsonb,
    starts_at       timestamptz,
    ends_at         timestamptz,
    -- The site's questions as they were asked, with their answers.
    answers         jsonb NOT NULL DEFAULT '[]',
    -- What the site's rules attach to its grant.
    provisions      jsonb NOT NULL DEFAULT '{}',
    -- Who has to approve, in order, and how many of them have.
    offices         text[] NOT NULL DEFAULT '{}',
    step            integer NOT NULL DEFAULT 0,
    waits_on        text GENERATED ALWAYS AS (offices[step + 1]) STORED,
    waiting_since   timestamptz,
    nudge_at        timestamptz,
    escalated       boolean NOT NULL DEFAULT false,
    -- While an amendment waits: who filed it, and this row as it was granted.
    amended_by      bigint REFERENCES users,
    before_amendment jsonb,
    words           tsvector NOT NULL,
    idempotency_key text,
    -- A hash of what came with the key, to tell a repeat from a different request.
    idempotency_sum bytea,
    created_at      timestamptz NOT NULL,
    -- When it was first approved or rejected. A linked exception has no decision of its own.
    decided_at      timestamptz,
    UNIQUE (filed_by, idempotency_key),
    CHECK ((draft IS NULL) = (terms IS NOT NULL) AND (terms IS NULL) = (state = 'draft'))
);
CREATE INDEX ON requests (group_id, id);
CREATE INDEX ON requests (owner_id, id);
CREATE INDEX ON requests (filed_by, id);
CREATE INDEX ON requests (share_id, id);
CREATE INDEX ON requests (filed_by) WHERE state IN ('draft', 'awaiting_supervisor', 'awaiting_admin', 'changes_requested');
CREATE INDEX ON requests (owner_id) WHERE state IN ('draft', 'awaiting_supervisor', 'awaiting_admin', 'changes_requested');
CREATE INDEX ON requests (state, id);
CREATE INDEX ON requests (kind, id);
CREATE INDEX ON requests (decided_at) INCLUDE (kind, created_at) WHERE decided_at IS NOT NULL;
CREATE INDEX ON requests (linked_to) WHERE linked_to IS NOT NULL;
CREATE INDEX ON requests (ends_at) WHERE state IN ('awaiting_supervisor', 'awaiting_admin', 'changes_requested');
CREATE INDEX ON requests (waits_on, ends_at) WHERE state IN ('awaiting_supervisor', 'awaiting_admin');
CREATE INDEX ON requests (ends_at) WHERE state = 'awaiting_admin' AND escalated;
CREATE INDEX ON requests (ends_at) WHERE state IN ('awaiting_supervisor', 'awaiting_admin') AND kind = 'reservation';
CREATE INDEX ON requests (share_id) WHERE state IN ('awaiting_supervisor', 'awaiting_admin') AND kind = 'exception';
CREATE INDEX ON requests USING gin (words);

CREATE TABLE attachments (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Null while the form that it came with has not gone through.
    request_id  bigint REFERENCES requests ON DELETE CASCADE,
    uploader_id bigint NOT NULL REFERENCES users,
    name        text NOT NULL,
    content     bytea NOT NULL,
    created_at  timestamptz NOT NULL
);
CREATE INDEX ON attachments (request_id);

-- An approval counts only while its revision is the request's.
CREATE TABLE approvals (
    request_id  bigint NOT NULL REFERENCES requests,
    revision    integer NOT NULL,
    step        integer NOT NULL,
    office      text NOT NULL,
    approver_id bigint NOT NULL REFERENCES users,
    at          timestamptz NOT NULL,
    PRIMARY KEY (request_id, revision, step)
);

CREATE TABLE grants (
    request_id bigint PRIMARY KEY REFERENCES requests,
    kind       request_kind NOT NULL,
    cluster    text NOT NULL REFERENCES clusters,
    share_id   bigint NOT NULL REFERENCES shares,
    -- The request's, so that a report need not read that.
    group_id   bigint NOT NULL,
    owner_id   bigint NOT NULL REFERENCES users,
    ask        jsonb NOT NULL,
    starts_at  timestamptz NOT NULL,
    ends_at    timestamptz NOT NULL CHECK (ends_at > starts_at),
    -- Set when it is ended early.
    ended_at   timestamptz,
    remind_at  timestamptz[] NOT NULL DEFAULT '{}',
    linked_to  bigint REFERENCES grants,
    -- A reservation costs its share's budget this many times its hours, used or not.
    charge     double precision,
    idle_rule  jsonb,
    -- Whose calendars have it.
    invited    bigint[] NOT NULL DEFAULT '{}',
    -- Grows with each amendment, so that the loop can tell that what it read back is out of date.
    version    integer NOT NULL DEFAULT 1,
    sync       grant_sync NOT NULL DEFAULT 'pending',
    detail     text NOT NULL DEFAULT '',
    retry_at   timestamptz,
    -- Whether admins have been told of the present trouble.
    alerted    boolean NOT NULL DEFAULT false,
    -- When its take-back was read back, or an allocation itself. Until then the loop keeps working on it.
    settled_at timestamptz
);
CREATE INDEX ON grants (cluster, kind) WHERE settled_at IS NULL;
CREATE INDEX ON grants (owner_id) WHERE settled_at IS NULL;
CREATE INDEX ON grants (share_id, ends_at);
CREATE INDEX ON grants (group_id, ends_at);
CREATE INDEX ON grants (kind, ends_at) INCLUDE (request_id, group_id, starts_at, ended_at);
CREATE INDEX ON grants (linked_to) WHERE linked_to IS NOT NULL;

-- One occurrence of a granted reservation: one reservation on the scheduler.
CREATE TABLE bookings (
    name          text PRIMARY KEY,
    request_id    bigint NOT NULL REFERENCES grants,
    cluster       text NOT NULL REFERENCES clusters,
    -- What jobs name it by, where the scheduler chooses that.
    scheduler_id  text,
    -- In a series, the day for which it was planned, wherever it has been moved.
    day           date,
    nodes         text[] NOT NULL,
    starts_at     timestamptz NOT NULL,
    ends_at       timestamptz NOT NULL CHECK (ends_at > starts_at),
    -- Set when it is skipped, or ended early.
    ended_at      timestamptz,
    -- Its nodes, and what an hour of them comes to, from each change on.
    sizes         jsonb NOT NULL,
    -- Its nodes that are out of service or under maintenance, for which no others were free.
    lost          text[] NOT NULL,
    loss_is_news  boolean NOT NULL DEFAULT false,
    idle_since    timestamptz,
    -- The time that its holders have been told that the idle nodes go back.
    idle_until    timestamptz,
    -- The hours of its jobs, counted as `budget_use` is.
    settled       jsonb NOT NULL DEFAULT '{}',
    settled_until timestamptz NOT NULL,
    used          jsonb NOT NULL DEFAULT '{}',
    reserved      jsonb NOT NULL DEFAULT '{}',
    counted_until timestamptz,
    used_percent  double precision
);
CREATE INDEX ON bookings (request_id, starts_at);
CREATE INDEX ON bookings (cluster, ends_at);
-- For reports. Without its condition, the calendar would walk down it through all the past.
CREATE INDEX ON bookings (starts_at) WHERE counted_until > starts_at;
CREATE INDEX ON bookings (cluster, starts_at) WHERE settled_until < least(ends_at, ended_at);
CREATE INDEX ON bookings (request_id) WHERE loss_is_news;

-- A reservation's present or next occurrence, or else its last, with what holds for all of them.
CREATE FUNCTION next_booking(request bigint, kind request_kind, now timestamptz) RETURNS TABLE (
    name text, scheduler_id text, nodes text[], is_degraded boolean, used_percent double precision, next_start timestamptz, next_end timestamptz
) LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        SELECT name, scheduler_id, nodes, bool_or(is_live AND lost <> '{}') OVER (), avg(used_percent) OVER (),
               CASE WHEN is_live THEN starts_at END AS next_start, CASE WHEN is_live THEN ends_at END
        FROM bookings, LATERAL (SELECT ended_at IS NULL AND ends_at > now AS is_live) live
        WHERE request_id = request ORDER BY next_start, ends_at DESC LIMIT 1
    ) next WHERE kind = 'reservation'
$$;

-- Commands that Berth may not run, for a person. A row lasts until the scheduler no longer needs them.
CREATE TABLE tasks (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster      text NOT NULL REFERENCES clusters,
    lane         lane NOT NULL,
    title        text NOT NULL,
    request_id   bigint REFERENCES requests,
    account      text,
    is_take_back boolean NOT NULL,
    commands     text[] NOT NULL,
    steps        jsonb NOT NULL,
    keys         jsonb NOT NULL,
    due_at       timestamptz NOT NULL,
    remind_at    timestamptz NOT NULL,
    UNIQUE (cluster, lane, title)
);
CREATE INDEX ON tasks (request_id);

CREATE TABLE node_holds (
    booking text NOT NULL REFERENCES bookings,
    node_id bigint NOT NULL REFERENCES nodes,
    during  tstzrange NOT NULL,
    PRIMARY KEY (booking, node_id),
    -- A one-point range stands in for equality, which would need the btree_gist extension.
    CONSTRAINT node_is_free EXCLUDE USING gist (during WITH &&, int8range(node_id, node_id, '[]') WITH &&)
);

-- Who may own a request on a share: its members, and for a joint ceiling also those who run its group.
-- As plain SQL it would be planned at each call.
CREATE FUNCTION may_own(owner bigint, share bigint, ask jsonb) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT active FROM users WHERE id = owner) AND (
        EXISTS (SELECT FROM share_members WHERE share_id = share AND user_id = owner)
        OR ask ->> 'scope' IS NOT DISTINCT FROM 'ceiling' AND EXISTS (
            SELECT FROM shares s JOIN group_members m USING (group_id)
            WHERE s.id = share AND m.user_id = owner AND m.role <> 'member'));
END $$;

-- The grants of these groups, or with null of all, that lasted beyond a time. Each branch has an index of its own.
CREATE FUNCTION grants_since(since timestamptz, groups bigint[]) RETURNS TABLE (
    request_id bigint, group_id bigint, kind request_kind, starts_at timestamptz, ends_at timestamptz
) LANGUAGE sql STABLE AS $$
    SELECT request_id, group_id, kind, starts_at, least(ends_at, ended_at) FROM grants WHERE groups IS NULL AND ends_at > since
    UNION ALL
    (SELECT request_id, group_id, kind, starts_at, least(ends_at, ended_at) FROM grants WHERE group_id = ANY(groups) AND ends_at > since OFFSET 0)
$$;
