CREATE TYPE audit_kind AS ENUM ('change', 'edit', 'decision', 'comment', 'command', 'outcome');

CREATE TABLE audit (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at         timestamptz NOT NULL,
    kind       audit_kind NOT NULL,
    -- Null for Berth itself and for its command line.
    actor_id   bigint REFERENCES users,
    request_id bigint REFERENCES requests,
    -- The revision that an edit made.
    revision   integer,
    summary    text NOT NULL,
    note       text NOT NULL,
    words      tsvector NOT NULL DEFAULT ''
);
CREATE INDEX ON audit USING gin (words);
CREATE INDEX ON audit (request_id, id) WHERE request_id IS NOT NULL;

CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit trail only grows';
END
$$;
CREATE TRIGGER audit_only_grows BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();

CREATE TABLE outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL,
    name       text NOT NULL,
    email      text NOT NULL,
    letter     jsonb NOT NULL,
    attempts   integer NOT NULL DEFAULT 0,
    due_at     timestamptz NOT NULL,
    error      text,
    sent_at    timestamptz
);
CREATE INDEX ON outbox (due_at) WHERE sent_at IS NULL;
CREATE INDEX ON outbox (id) WHERE sent_at IS NOT NULL;
CREATE INDEX ON outbox (id) WHERE error IS NOT NULL;
CREATE INDEX ON outbox (created_at);

-- Those in the settings of the portal that started last.
CREATE TABLE webhooks (name text PRIMARY KEY);

-- The events that a webhook has yet to take.
CREATE TABLE webhook_outbox (
    webhook  text NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    event_id bigint NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due_at   timestamptz NOT NULL,
    error    text,
    PRIMARY KEY (webhook, event_id)
);
