//! Changes to one job: an admin's, or its owner's lowering of it. The orders lane carries them out and reads them back.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::Queued;
use crate::access::{Actor, require};
use crate::app::{App, Cluster};
use crate::audit::Entry;
use crate::config::MAX_BOOST_POINTS;
use crate::error::{Error, Result};
use crate::grants::{Key, Lane, control};
use crate::notify::{self, Letter};
use crate::scheduler::{Abilities, Facts, JobChange, JobPart, Lever, Wait};
use crate::values::text::{self, grouped};
use crate::values::{Name, OrderId, Problems, Time, Typed, UserId, time};

const LONGEST_NOTICE_MINUTES: u64 = 7 * 24 * 60;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Lower,
    Priority,
    Raise,
    Hold,
    Release,
    End,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OrderInput {
    pub action: Action,
    pub points: Option<Typed>,
    #[serde(default)]
    pub reason: String,
    /// Tells the owner nothing.
    #[serde(default)]
    pub without_notice: bool,
    /// From the notice to the change.
    pub delay_minutes: Option<Typed>,
    /// Also puts the reason on the owner's record.
    #[serde(default)]
    pub is_violation: bool,
}

#[derive(Serialize)]
pub struct Order {
    pub id: OrderId,
    pub job: Json<JobPart>,
    pub change: Json<JobChange>,
    pub reason: String,
    pub by: String,
    pub due_at: Time,
    pub closed_at: Option<Time>,
    /// Why it was not carried out, or while it is open, why not yet.
    pub failure: Option<String>,
}

/// What `actor` can do to a job as it stands.
pub fn actions(
    actor: &Actor,
    abilities: Abilities,
    facts: &Facts,
    queued @ Queued { job, is_own, .. }: &Queued,
) -> Vec<Action> {
    let (is_held, has_boosts) = (job.is_held, !facts.spoils(Lever::Boosts));
    let (is_free, is_admin) = (job.waiting && !is_held, actor.is_admin());
    // A nice value below 0 is a boost, and is not the owner's to change.
    let may_lower = *is_own && actor.may_write() && job.nice >= 0 && !queued.has_fixed_priority();
    let all = [
        (Action::Lower, is_free && may_lower && facts.most_lowering > 0),
        (Action::Priority, is_free && is_admin && abilities.fixes_priorities),
        (Action::Raise, is_free && is_admin && !abilities.fixes_priorities && has_boosts),
        (Action::Hold, job.waiting && job.wait != Wait::HeldByAdmin && is_admin),
        (Action::Release, is_held && is_admin),
        (Action::End, is_admin),
    ];
    all.into_iter().filter(|(_, is_open)| *is_open).map(|(action, _)| action).collect()
}

impl OrderInput {
    fn check(&self, facts: &Facts) -> Result<(JobChange, String, TimeDelta)> {
        let mut problems = Problems::default();
        let most = if self.action == Action::Lower { facts.most_lowering } else { MAX_BOOST_POINTS };
        let mut points = |least: u32, example: &str| {
            let points = self.points.as_ref().and_then(|points| points.whole()?.try_into().ok());
            let points = points.filter(|points| (least..=most).contains(points));
            problems.check(
                "points",
                points.ok_or(format!("Enter a whole number from {least} to {}, like {example}.", grouped(most.into()))),
            )
        };
        let change = match self.action {
            Action::Lower => points(0, "1000. No job goes above normal this way").map(JobChange::Lower),
            Action::Priority => points(1, "50000").map(JobChange::Priority),
            Action::Raise => points(0, "5000").map(JobChange::Raise),
            Action::Hold => Some(JobChange::Hold),
            Action::Release => Some(JobChange::Release),
            Action::End => Some(JobChange::End),
        };
        let reason = text::paragraphs(&self.reason);
        let reason = problems.check(
            "reason",
            if self.action == Action::Lower {
                reason
            } else {
                text::required(reason, "Say why. It goes on the record.")
            },
        );
        let delay = match self.delay_minutes.as_ref().map_or(Ok(0), Typed::count) {
            Ok(1..) if self.without_notice || self.action == Action::Lower => {
                Err("A delay is for giving notice. Leave it empty, or tell the owner.".into())
            }
            Ok(minutes @ ..=LONGEST_NOTICE_MINUTES) => Ok(TimeDelta::minutes(minutes as i64)),
            _ => Err(format!("Enter a number of minutes up to {}, which is a week.", grouped(LONGEST_NOTICE_MINUTES))),
        };
        let delay = problems.check("delay_minutes", delay);
        Ok(problems.finish(change.zip(reason).zip(delay).map(|((change, reason), delay)| (change, reason, delay)))?)
    }
}

/// The job, if `actor` can do this to it as it stands.
pub async fn job_for(app: &App, actor: &Actor, cluster: &Cluster, id: &str, action: Action) -> Result<(Facts, Queued)> {
    let (crate::jobs::Overview { facts, .. }, queued) = super::find(app, actor, cluster, id).await?;
    let is_lowering = action == Action::Lower;
    require(
        if is_lowering { queued.is_own && actor.may_write() } else { actor.is_admin() },
        "People lower their own jobs. Only a site admin does anything else to a job.",
    )?;
    if is_lowering && facts.most_lowering == 0 {
        return Err(Error::conflict("This cluster's settings give an owner's own priority no effect."));
    }
    if !actions(actor, cluster.abilities(), &facts, &queued).contains(&action) {
        return Err(Error::conflict("That cannot be done to this job as it stands now. Look at it again."));
    }
    Ok((facts, queued))
}

pub async fn give(app: &App, actor: &Actor, cluster: &Cluster, id: &str, input: &OrderInput) -> Result<()> {
    let (facts, queued) = job_for(app, actor, cluster, id, input.action).await?;
    let ((change, reason, delay), is_lowering) = (input.check(&facts)?, input.action == Action::Lower);
    let job = JobPart { tasks: JobPart::parse(id).ok_or(Error::NotFound)?.tasks, ..queued.job.part() };
    if !job.tasks.is_empty() && change != JobChange::End && !cluster.abilities().changes_single_tasks {
        return Err(Error::conflict(format!("This cluster does that only to a whole array. Open job {}.", job.array)));
    }
    let boost = Key::Boost { job: job.array };
    if input.action == Action::Raise
        && control::record(&mut *app.db.acquire().await?, cluster.name(), Lane::Boosts, &boost)
            .await?
            .is_some_and(|record| !record.is_only_watched())
    {
        return Err(Error::conflict("A boost sets this job's extra points. Amend or end that instead."));
    }
    let login = Name::parse(&queued.job.owner)
        .map_err(|_| Error::conflict("Berth cannot name this job's owner in a command."))?;
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let owner = sqlx::query_scalar!(
        "INSERT INTO job_orders (cluster, array_id, job, login, change, reason, is_told, ordered_by, created_at, due_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING RETURNING (SELECT id FROM users WHERE cluster_login = $4)",
        cluster.name(),
        job.array.0,
        Json(&job) as _,
        &*login,
        Json(change) as _,
        reason,
        is_lowering || !input.without_notice,
        actor.user_id() as _,
        now,
        now + delay,
    );
    let owner = owner
        .fetch_optional(&mut *tx)
        .await?
        .ok_or_else(|| Error::conflict("An earlier order on this job is still open."))?
        .map(UserId);
    let (what, when) = (
        change.in_words(&job),
        if delay.is_zero() { "now".into() } else { format!("on {}", time::show(now + delay, app.zone())) },
    );
    let silently = if input.without_notice { ", without notice" } else { "" };
    Entry::change(actor, format!("ordered Berth to {what} of {login} on {} {when}{silently}", cluster.name()))
        .note(&reason)
        .write(&mut tx, now)
        .await?;
    let is_told = !is_lowering && !input.without_notice;
    match owner {
        None if is_told || input.is_violation => {
            return Err(Error::invalid(
                "without_notice",
                format!("{login} is not a user of Berth, so they can be neither told nor put on record."),
            ));
        }
        Some(owner) if !is_lowering => {
            if input.is_violation {
                crate::conduct::note_violation(
                    &mut tx,
                    app,
                    actor,
                    owner,
                    &format!("Job {job} on {}: {reason}", cluster.name()),
                )
                .await?;
            }
            let letter = Letter {
                subject: format!("An admin will {what} on {}", cluster.name()),
                lead: format!(
                    "{} has ordered Berth to {what} {when}.{}",
                    actor.name,
                    if input.is_violation { " It is on your record as a rule violation." } else { "" }
                ),
                quote: reason,
                facts: vec![("Job name".into(), queued.job.name)],
                link_label: "Open the queue".into(),
                link_path: format!("/queue?cluster={}", cluster.name()),
                ..Letter::default()
            };
            notify::enqueue(&mut tx, now, is_told.then_some(owner).as_slice(), &letter).await?;
        }
        _ => {}
    }
    Lane::Orders.wake(&mut *tx, cluster.name()).await?;
    Ok(tx.commit().await?)
}

/// The latest orders on a job or its array. Its owner sees those that they were told of.
pub async fn on(app: &App, actor: &Actor, cluster: &Cluster, id: &str) -> Result<Vec<Order>> {
    Ok(sqlx::query_as!(
        Order,
        r#"SELECT o.id, o.job, o.change, o.reason, coalesce((SELECT name FROM users WHERE id = o.ordered_by), 'Berth') AS "by!", o.due_at, o.closed_at,
                  coalesce(o.failure, (SELECT record ->> 'detail' FROM owned_fields WHERE o.closed_at IS NULL AND cluster = $1 AND lane = 'orders' AND key -> 'order' = to_jsonb(o.id))) AS failure
           FROM job_orders o WHERE o.cluster = $1 AND o.array_id = $2 AND ($3 OR o.is_told AND o.login = (SELECT cluster_login FROM users WHERE id = $4))
           ORDER BY o.id DESC LIMIT 20"#,
        cluster.name(),
        JobPart::parse(id).map(|part| part.array.0),
        actor.reads_all(),
        actor.id.0,
    )
    .fetch_all(&app.db)
    .await?)
}

pub async fn call_off(app: &App, actor: &Actor, cluster: &Cluster, id: OrderId) -> Result<()> {
    actor.require_admin()?;
    let (mut tx, now) = (app.db.begin().await?, app.now());
    let order = sqlx::query!(
        "UPDATE job_orders o SET closed_at = $3, failure = 'It was called off.' WHERE id = $1 AND cluster = $2 AND closed_at IS NULL
             AND NOT EXISTS (SELECT FROM owned_fields WHERE cluster = $2 AND lane = 'orders' AND key -> 'order' = to_jsonb(o.id) AND record -> 'sent' <> 'null')
         RETURNING job, change, (SELECT id FROM users WHERE o.is_told AND cluster_login = o.login) AS told",
        id.0,
        cluster.name(),
        now,
    );
    let order = order
        .fetch_optional(&mut *tx)
        .await?
        .ok_or_else(|| Error::conflict("This order has already been sent, or closed."))?;
    let summary = format!("called off the order to {} on {}", order.change.in_words(&order.job), cluster.name());
    let (subject, lead) =
        (format!("Called off: the order on job {}", *order.job), format!("{} {summary}.", actor.name));
    let letter =
        Letter { subject, lead, link_label: "Open the queue".into(), link_path: "/queue".into(), ..Letter::default() };
    notify::enqueue(&mut tx, now, order.told.map(UserId).as_slice(), &letter).await?;
    Entry::change(actor, summary).write(&mut tx, now).await?;
    Lane::Orders.wake(&mut *tx, cluster.name()).await?;
    Ok(tx.commit().await?)
}
