//! Putting a request before the site's rules, with what they need to know of its surroundings.

use crate::capacity::{self, Profile};
use sqlx::PgConnection;

use super::Request;
use super::check::Subject;
use crate::app::App;
use crate::error::Result;
use crate::policy::{Case, Earlier, Event};
use crate::values::{Amounts, Ask, Hours, Time, Window};

#[derive(Default)]
pub struct Surroundings {
    earlier: Vec<Earlier>,
    balance: [Option<f64>; 2],
    /// The nodes that anyone has reserved, those that the owner has, and how many there are.
    reserved: Option<([Profile; 2], usize)>,
}

impl Surroundings {
    /// `old` is the request itself, which never counts against itself.
    pub async fn load(
        db: &mut PgConnection,
        app: &App,
        subject: &Subject,
        ask: &Ask,
        old: Option<&Request>,
    ) -> Result<Self> {
        if !app.config.policy.looks_beyond_the_request() {
            return Ok(Self::default());
        }
        // Two filings at one moment must not both count as the last one allowed.
        sqlx::query!("SELECT FROM pg_advisory_xact_lock(hashtextextended('berth policy', 0))")
            .execute(&mut *db)
            .await?;
        let (Subject { share, owner, .. }, own_id) = (subject, old.map_or(0, |old| old.id.0));
        let earlier = sqlx::query_as!(
            Earlier,
            r#"SELECT coalesce($1 IN (r.owner_id, g.owner_id), false) AS "same_owner!", r.share_id IS NOT DISTINCT FROM $2 AS "same_share!", r.group_id = $3 AS "same_group!",
                      coalesce(g.starts_at, r.starts_at, $6) AS "starts_at!", coalesce(g.ended_at, g.ends_at, r.ends_at) > $6 AS "is_live!"
               FROM requests r LEFT JOIN grants g ON g.request_id = r.id
               WHERE (r.owner_id = $1 OR r.group_id = $3) AND r.kind = $4 AND r.id <> $5 AND r.linked_to IS NULL
               AND r.state IN ('awaiting_supervisor', 'awaiting_admin', 'changes_requested', 'approved')
               AND coalesce(g.ended_at > g.starts_at, true) AND r.ends_at > $6::timestamptz - interval '2 years'
               AND r.terms #>> '{ask,action}' IS NOT DISTINCT FROM $7"#,
            owner.id.0,
            share.id as _,
            share.group_id.0,
            subject.kind as _,
            own_id,
            app.now(),
            ask.action().map(crate::values::text::word),
        );
        let earlier = earlier.fetch_all(&mut *db).await?;
        let budget = sqlx::query!(
            "SELECT s.budget, b.spent FROM shares s JOIN budget_use b ON b.share_id = s.id WHERE s.id = $1",
            share.id as _
        );
        let balance = budget.fetch_optional(&mut *db).await?.map_or([None; 2], |row| {
            let left = |size: Option<u64>, spent: f64| Some(size? as f64 - spent);
            [left(row.budget.core_hours, row.spent.core_hours), left(row.budget.gpu_hours, row.spent.gpu_hours)]
        });

        if ask.nodes().is_none() {
            return Ok(Self { earlier, balance, reserved: None });
        }
        let occupancy = capacity::load(db, app, &share.cluster).await?;
        let profile = |only_own: bool| {
            let others = occupancy
                .booked()
                .filter(|(request, holder, ..)| request.0 != own_id && (!only_own || *holder == owner.id));
            others.map(|(_, _, window, nodes)| (window, nodes.len())).collect()
        };
        let nodes = occupancy.nodes.iter().filter(|node| !node.partitions.is_empty()).count().max(1);
        Ok(Self { earlier, balance, reserved: Some(([profile(false), profile(true)], nodes)) })
    }

    /// When the number of reserved nodes next changes.
    pub fn next_release(&self, after: Time) -> Option<Time> {
        self.reserved.iter().flat_map(|(profiles, _)| profiles).filter_map(|profile| profile.next_change(after)).min()
    }

    /// The case of a first filing, with no size or answers yet.
    pub fn case<'a>(&'a self, subject: &'a Subject, ask: &'a Ask, window: Window, now: Time) -> Case<'a> {
        static NO_SIZE: Amounts = Amounts(std::collections::BTreeMap::new());
        Case {
            event: Event::File,
            ask,
            cluster: &subject.share.cluster,
            share: &subject.share.name,
            group: &subject.share.group,
            asked_at: now,
            now,
            window,
            granted_end: None,
            size: &NO_SIZE,
            hours: Hours::default(),
            balance: self.balance,
            partition: ask.nodes().and_then(|ask| ask.partitions.first()).map(|name| &**name),
            reserved_percent: self.reserved.as_ref().zip(ask.nodes()).map(|((profiles, all), ask)| {
                profiles.each_ref().map(|others| (others.peak(window) + ask.nodes) as f64 * 100.0 / *all as f64)
            }),
            earlier: &self.earlier,
            answers: &[],
        }
    }
}
