//! Keeping the stored tasks equal to the steps that wait for a person.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;
use sqlx::PgConnection;

use crate::app::{App, Cluster};
use crate::audit::{Entry, EntryKind};
use crate::error::Result;
use crate::grants::Lane;
use crate::grants::batch::{Planned, Urgency, batch};
use crate::grants::live::GrantState;
use crate::grants::look::View;
use crate::grants::record::Records;
use crate::scheduler::Facts;
use crate::values::{Ask, Name, RequestId};

pub fn title(is_take_back: bool, id: RequestId, ask: &Ask, share: &str) -> String {
    format!("{} “{}” in {share} (#{id})", if is_take_back { "Take back" } else { "Apply" }, ask.title())
}

/// One task for each grant or account that `planned` has steps for.
pub async fn sync(
    db: &mut PgConnection,
    app: &App,
    (cluster, lane): (&Cluster, Lane),
    planned: Vec<Planned>,
    records: &Records,
    view: &View,
    facts: &Facts,
) -> Result<()> {
    let mut tasks = BTreeMap::<_, Vec<Planned>>::new();
    for step in planned {
        let (key, has_ended) =
            (&step.keys[0], |grant: &crate::grants::live::LiveGrant| grant.state(view.now) == GrantState::Ended);
        let grants = view.grants.iter().filter(|grant| records[key].grants.contains(&grant.id));
        let subject = match (grants.max_by_key(|grant| (has_ended(grant), grant.id)), key.account()) {
            (Some(grant), _) => {
                (title(has_ended(grant), grant.id, &grant.ask, &grant.share), Some(grant.id), None, has_ended(grant))
            }
            (None, Some(account)) if *account == Name::root() => {
                ("Update people's own limits".into(), None, None, false)
            }
            (None, Some(account)) => {
                (format!("Set up or update the account {account}"), None, Some(account.clone()), false)
            }
            (None, None) if lane == Lane::Reservations => ("Update the maintenance windows".into(), None, None, false),
            (None, None) if lane == Lane::Orders => ("Carry out the orders on jobs".into(), None, None, false),
            (None, None) if lane == Lane::Accounts => ("Set the limit on each person's jobs".into(), None, None, false),
            (None, None) => ("Take back leftover priority points".into(), None, None, true),
        };
        // Within one task, only what builds on what decides the order.
        tasks.entry(subject).or_default().push(Planned { urgency: Urgency::Routine, alone: false, ..step });
    }
    let rows = tasks.into_iter().map(|((title, request_id, account, is_take_back), planned)| {
        let planned = batch(planned);
        json!({
            "title": title, "request_id": request_id, "account": account, "is_take_back": is_take_back,
            "commands": planned.iter().map(|planned| cluster.scheduler.command(&planned.step, facts)).collect_vec(),
            "steps": planned.iter().map(|planned| &planned.step).collect_vec(),
            "keys": planned.iter().flat_map(|planned| &planned.keys).sorted().dedup().collect_vec(),
        })
    });
    let rows = rows.collect_vec();
    let changes = sqlx::query!(
        r#"WITH wanted AS (SELECT * FROM jsonb_to_recordset($3)
                           AS t(title text, request_id bigint, account text, is_take_back boolean, commands text[], steps jsonb, keys jsonb)),
                gone AS (DELETE FROM tasks WHERE cluster = $1 AND lane = $2 AND title NOT IN (SELECT title FROM wanted) RETURNING title, request_id),
                written AS (INSERT INTO tasks (cluster, lane, due_at, remind_at, title, request_id, account, is_take_back, commands, steps, keys)
                            SELECT $1, $2, $4, $4, * FROM wanted
                            ON CONFLICT (cluster, lane, title) DO UPDATE SET commands = excluded.commands, steps = excluded.steps, keys = excluded.keys
                            WHERE tasks.commands <> excluded.commands RETURNING title, request_id, commands, due_at)
           SELECT title AS "title!", request_id AS "request: RequestId", commands FROM written WHERE due_at = $4
           UNION ALL SELECT title, request_id, NULL FROM gone"#,
        cluster.name(),
        lane as _,
        json!(rows),
        view.now,
    );
    for change in changes.fetch_all(&mut *db).await? {
        let entry = match change.commands {
            Some(commands) => {
                Entry::new(EntryKind::Command, format!("made a task: {}", change.title)).note(commands.join("\n"))
            }
            None => Entry::new(
                EntryKind::Outcome,
                format!("closed a task, as nothing of it is left to do: {}", change.title),
            ),
        };
        entry.on(change.request).write(db, view.now).await?;
    }
    if rows.is_empty() { Ok(()) } else { super::remind(db, app).await }
}
