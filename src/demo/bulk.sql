-- The temporary table `size` says how much to make.

SET LOCAL enable_seqscan = on;

INSERT INTO users (login, cluster_login, name, email, folded)
SELECT login, login, 'Sample User ' || n, login || '@example.edu', format('%1$s sample user %2$s %1$s@example.edu', login, n)
FROM size, generate_series(0, users - 1) n, concat('user', n) login;

INSERT INTO groups (name, folded) SELECT 'Sample Project ' || n, 'sample project ' || n FROM size, generate_series(0, groups - 1) n;

INSERT INTO shares (name, cluster, group_id, account, ceiling, entitlement)
SELECT 'project' || n, 'main', g.id, 'project' || n, '{"cores": 512}', '{"cores": 64}'
FROM size, generate_series(0, groups - 1) n JOIN groups g ON g.folded = 'sample project ' || n;

CREATE TEMPORARY TABLE person ON COMMIT DROP AS
SELECT n, u.id, u.login, u.name, s.id AS share_id, s.name AS share, s.group_id, n < groups AS supervises
FROM size CROSS JOIN generate_series(0, users - 1) n
JOIN users u ON u.login = 'user' || n JOIN shares s ON s.name = 'project' || n % groups;
ANALYZE person;

INSERT INTO group_members SELECT group_id, id, CASE WHEN supervises THEN 'supervisor' ELSE 'member' END::group_role FROM person;
INSERT INTO share_members SELECT share_id, group_id, id FROM person;

INSERT INTO monthly_use SELECT date_trunc('month', today - back * interval '1 month'), group_id, (n * 7919 + back * 31) % 40000, 0
FROM size, person, generate_series(0, 35) back WHERE supervises;

-- Closed requests are spread over three years. The newest ones wait for an admin. Before those, for every ten groups,
-- come a boost or an exception that is in force and one that waits for its supervisor.
INSERT INTO requests (cluster, offices, kind, state, share_id, group_id, filed_by, owner_id, title, reason, terms, approved_terms, starts_at, ends_at, words, created_at, decided_at)
SELECT 'main', CASE WHEN state = 'awaiting_supervisor' THEN ARRAY['supervisor:' || p.group_id, 'admin'] ELSE '{admin}' END, kind, state, p.share_id, p.group_id, p.id, p.id, title, reason, terms, CASE WHEN state = 'approved' THEN terms END, starts_at, ends_at,
       array_to_tsvector(array_remove(regexp_split_to_array(lower(concat_ws(' ', title, kind, p.share, p.login, p.name, reason)), '[^a-z0-9]+'), '')),
       created_at, CASE WHEN state IN ('approved', 'rejected') THEN created_at + interval '3 hours' END
FROM size CROSS JOIN generate_series(1, requests) i JOIN person p ON p.n = (i::bigint * 7919) % users,
LATERAL (SELECT i > requests - waiting AS waits, i > requests - waiting - groups / 5 AS is_open, i % 4 + 1 AS amount) place,
LATERAL (SELECT is_open AND NOT waits AND i % 2 = 0 AS is_live,
                (ARRAY['reservation', 'boost', 'exception'])[CASE WHEN is_open AND NOT waits THEN i / 2 % 2 + 2 ELSE i % 3 + 1 END]::request_kind AS kind) a,
LATERAL (SELECT CASE WHEN is_live THEN today - interval '50 days' WHEN is_open THEN today - (requests - i + 1) * interval '10 minutes'
                     ELSE date_trunc('minute', today - interval '40 days' - (requests - i)::float / requests * interval '3 years') END AS created_at,
                CASE WHEN waits THEN 'awaiting_admin' WHEN is_live THEN 'approved' WHEN is_open THEN 'awaiting_supervisor' WHEN i % 10 = 0 THEN 'rejected' WHEN i % 17 = 0 THEN 'withdrawn' ELSE 'approved' END::request_state AS state) b,
LATERAL (SELECT date_trunc('hour', created_at) + CASE WHEN is_open AND NOT is_live THEN 20 + i % 60 ELSE 2 END * interval '24 hours' AS starts_at) c,
LATERAL (SELECT starts_at + (i % 48 + CASE WHEN is_live THEN 60 * 24 ELSE 2 END) * interval '1 hour' AS ends_at,
                (ARRAY['Protein folding', 'Ocean turbulence', 'Genome assembly', 'Galaxy formation', 'Speech recognition', 'Crystal growth', 'Seismic imaging'])[i % 7 + 1]
                || (ARRAY[' runs for a paper deadline', ' exercises for a course', ' results for the project report', ' scaling study', ' for a thesis'])[i % 5 + 1]
                || ', batch ' || i % 997 || '.' AS reason,
                CASE kind WHEN 'reservation' THEN amount || CASE amount WHEN 1 THEN ' node' ELSE ' nodes' END || ' in cpu'
                          WHEN 'boost' THEN 'Boost all jobs (high)' ELSE 'Ceiling of ' || 512 + 64 * amount || ' cores' END AS title) d,
LATERAL (SELECT jsonb_build_object('starts_at', starts_at, 'ends_at', ends_at, 'ask', jsonb_build_object('kind', kind) || CASE kind
                WHEN 'reservation' THEN jsonb_build_object('partitions', '["cpu"]'::jsonb, 'nodes', amount, 'among', 'any', 'raise_limits', false, 'users', jsonb_build_array(p.login))
                WHEN 'boost' THEN '{"jobs": [], "level": "high"}'
                ELSE jsonb_build_object('scope', 'ceiling', 'amounts', jsonb_build_object('cores', 512 + 64 * amount)) END) AS terms) e
ORDER BY i;

INSERT INTO grants (request_id, kind, cluster, share_id, group_id, owner_id, ask, starts_at, ends_at, sync, settled_at)
SELECT id, kind, 'main', share_id, group_id, owner_id, terms -> 'ask', starts_at, ends_at,
       CASE WHEN ends_at > today THEN 'pending' ELSE 'applied' END::grant_sync, CASE WHEN ends_at <= today THEN ends_at END
FROM size, requests WHERE state = 'approved';

INSERT INTO approvals SELECT r.id, 1, 0, 'admin', u.id, decided_at FROM requests r, users u WHERE state = 'approved' AND u.login = 'admin';

INSERT INTO bookings (name, request_id, cluster, nodes, starts_at, ends_at, sizes, lost, settled_until, counted_until, settled, used, reserved, used_percent)
SELECT 'berth-' || request_id, request_id, cluster, nodes, starts_at, ends_at,
       jsonb_build_array(jsonb_build_object('from', starts_at, 'nodes', nodes, 'cores', array_fill(64, ARRAY[amount]), 'hourly', jsonb_build_object('core_hours', 64 * amount))),
       '{}', ends_at, ends_at, used, used, jsonb_build_object('core_hours', hours), percent
FROM grants, LATERAL (SELECT (ask -> 'nodes')::int AS amount, 40 + request_id % 60 AS percent) a,
LATERAL (SELECT ARRAY(SELECT 'cpu' || lpad((request_id % 44 + n)::text, 2, '0') FROM generate_series(1, amount) n) AS nodes,
                64 * amount * date_part('epoch', ends_at - starts_at) / 3600 AS hours) b,
jsonb_build_object('core_hours', hours * percent / 100) used
WHERE kind = 'reservation';

INSERT INTO audit (at, kind, actor_id, request_id, revision, summary, note, words)
SELECT e.at, e.kind::audit_kind, e.actor, r.id, e.revision, e.summary, '', strip(to_tsvector('simple', concat_ws(' ', r.id, e.summary, (SELECT login || ' ' || name FROM users WHERE id = e.actor))))
FROM requests r, (SELECT id FROM users WHERE login = 'admin') admin, LATERAL (VALUES
    (r.created_at, 'edit', r.filed_by, 1, 'filed it'),
    (r.created_at + interval '3 hours', 'decision', CASE r.state WHEN 'withdrawn' THEN r.filed_by ELSE admin.id END, NULL,
     CASE r.state WHEN 'approved' THEN 'approved it, as admin' WHEN 'rejected' THEN 'rejected it' WHEN 'withdrawn' THEN 'withdrew it' END)
) e (at, kind, actor, revision, summary)
WHERE e.summary IS NOT NULL ORDER BY r.id, e.at;
