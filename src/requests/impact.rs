//! What a reservation would do to everyone else, for its approver.

use chrono::TimeDelta;
use itertools::Itertools;
use sqlx::PgConnection;

use super::assess::{Assessment, Assessor, Reader};
use crate::capacity::{self, Allotted, Cause, KnownNode, NodePlan, Profile};
use crate::error::Result;
use crate::values::text::{count, list};
use crate::values::{NodeAsk, Time, Window, time};

const MOST_COMPETITORS: usize = 20;

impl Assessor<'_> {
    pub(super) async fn impact(
        &self,
        db: &mut PgConnection,
        plan: &NodePlan<'_>,
        ask: &NodeAsk,
        allotted: &[Allotted],
        found: &mut Assessment,
    ) -> Result<()> {
        if self.reader == Reader::Filer {
            return Ok(());
        }
        found.impact.push(("Takes", self.share_taken(plan, ask, allotted)));
        if self.cluster()?.settings.is_readable() {
            found.impact.push(("Idle beforehand", draining(plan, allotted, self.app.now())));
            found.impact.push(("Running jobs", self.jobs_in_the_way(plan, &allotted[0])));
        }
        found.impact.push(("Competes with", self.competitors(db, plan, ask, allotted).await?));
        Ok(())
    }

    fn share_taken(&self, plan: &NodePlan, ask: &NodeAsk, allotted: &[Allotted]) -> String {
        let is_there = |node: &&KnownNode| node.partitions.iter().any(|partition| ask.partitions.contains(partition));
        let others = plan.occupancy.booked().filter(|(request, ..)| Some(*request) != self.amended());
        let overlapping =
            others.filter(|(_, _, window, _)| allotted.iter().any(|one| one.occurrence.window.overlaps(window)));
        let others: Profile =
            overlapping.map(|(_, _, window, nodes)| (window, nodes.filter(is_there).count())).collect();
        let peak = allotted.iter().map(|one| others.peak(one.occurrence.window)).max().unwrap_or(0);
        let total = plan.occupancy.nodes.iter().filter(is_there).count().max(1) as f64;
        let percent = |nodes: u64| match nodes as f64 * 100.0 / total {
            ..1.0 => "under 1%".to_owned(),
            percent => format!("{percent:.0}%"),
        };
        let own = format!("{} of {}", percent(ask.nodes), list(&ask.partitions));
        if peak == 0 {
            own
        } else {
            format!("{own}, and up to {} with the other grants then", percent(ask.nodes + peak))
        }
    }

    fn jobs_in_the_way(&self, plan: &NodePlan, first: &Allotted) -> String {
        let jobs =
            |nodes: &[&KnownNode]| count(nodes.iter().flat_map(|node| &node.jobs).unique().count() as u64, "job");
        let start = first.occurrence.window.starts_at;
        let chosen = plan
            .occupancy
            .named(&first.nodes)
            .filter(|node| node.busy_until.is_some_and(|end| end <= start))
            .collect_vec();
        let passed_over = plan.free_of(first.occurrence.window, None, |cause| cause != Cause::Jobs);
        let passed_over = passed_over
            .into_iter()
            .filter(|node| node.busy_until > Some(start) && !first.nodes.contains(&node.name))
            .collect_vec();
        let on_chosen =
            chosen.iter().filter_map(|node| node.busy_until).max().map_or("None on its nodes.".into(), |end| {
                format!("{} on its nodes, over by {}.", jobs(&chosen), time::show(end, self.zone))
            });
        match passed_over.len() as u64 {
            0 => on_chosen,
            nodes => {
                format!("{on_chosen} {} may run past its start, on {}.", jobs(&passed_over), count(nodes, "other node"))
            }
        }
    }

    /// The waiting requests for the same nodes at the same time, and which of them would then no longer fit.
    async fn competitors(
        &self,
        db: &mut PgConnection,
        plan: &NodePlan<'_>,
        ask: &NodeAsk,
        allotted: &[Allotted],
    ) -> Result<String> {
        let (now, occupancy) = (self.app.now(), plan.occupancy);
        let span =
            Window { ends_at: allotted[allotted.len() - 1].occurrence.window.ends_at, ..allotted[0].occurrence.window };
        let waiting = super::waiting::reservations(db, &self.subject.share.cluster, span, now).await?;
        let competes = |(id, terms): &&(_, crate::values::Terms)| {
            let overlaps = |theirs: &crate::values::Occurrence| {
                allotted.iter().any(|one| one.occurrence.window.overlaps(&theirs.window))
            };
            Some(*id) != self.request.map(|request| request.id)
                && terms.occurrences(now).iter().any(overlaps)
                && terms
                    .ask
                    .nodes()
                    .is_some_and(|theirs| occupancy.nodes.iter().any(|node| node.suits(theirs) && node.suits(ask)))
        };
        let competitors = waiting.iter().filter(competes).collect_vec();
        let crowded_out = competitors.iter().take(MOST_COMPETITORS).filter(|(id, terms)| {
            let Some(theirs) = terms.ask.nodes() else { return false };
            let fits = |plan: &NodePlan| capacity::allot(plan, theirs, &terms.occurrences(now), None, now).is_ok();
            let mut plan = occupancy.plan(theirs, terms.window(now), Some(*id));
            let fits_now = fits(&plan);
            allotted.iter().for_each(|one| plan.take(&one.nodes, one.occurrence.window));
            fits_now && !fits(&plan)
        });
        let crowded_out = crowded_out.map(|(id, _)| format!("#{id}")).collect_vec();
        let (all, reads_all) = (count(competitors.len() as u64, "waiting request"), self.reader == Reader::ReadsAll);
        let checked = if competitors.len() > MOST_COMPETITORS {
            format!("Of the first {MOST_COMPETITORS}, ")
        } else {
            String::new()
        };
        let named = list(competitors.iter().take(MOST_COMPETITORS).map(|(id, _)| format!("#{id}")));
        let all = if reads_all && checked.is_empty() { format!("{all}: {named}") } else { all };
        Ok(match crowded_out.len() {
            _ if competitors.is_empty() => "No waiting request".into(),
            0 if checked.is_empty() => format!("{all}. This crowds none out."),
            _ if reads_all && !crowded_out.is_empty() => {
                format!("{all}. {checked}{} would no longer fit.", list(crowded_out))
            }
            number => format!("{all}. {checked}{number} would no longer fit."),
        })
    }
}

/// A node stands idle before the start once no job fits in. On average that wait is the time that a running job has left.
fn draining(plan: &NodePlan, allotted: &[Allotted], now: Time) -> String {
    let left = plan.nodes().filter_map(|node| Some(node.busy_until? - now)).sorted().collect_vec();
    let Some(&typical) = left.get(left.len() / 2) else {
        return "None as things stand: no job runs on such nodes".into();
    };
    let mut hours = 0.0;
    for Allotted { occurrence, nodes, .. } in allotted {
        let start = occurrence.window.starts_at;
        let before = Window { starts_at: start - TimeDelta::seconds(1), ends_at: start };
        // A node that is reserved right up to the start has been drained already.
        let open = plan.free_of(before, None, |cause| cause != Cause::Jobs);
        let drained = open.into_iter().filter(|node| nodes.binary_search(&node.name).is_ok());
        let wait = |node: &KnownNode| {
            (start - node.busy_until.unwrap_or(now).max(now)).clamp(TimeDelta::zero(), typical.max(TimeDelta::zero()))
        };
        hours += drained.map(|node| wait(node).as_seconds_f64() / 3600.0).sum::<f64>();
    }
    match hours.round() as u64 {
        0 => "Under a node-hour, while the nodes empty".into(),
        hours => format!("About {}, while the nodes empty", count(hours, "node-hour")),
    }
}
