//! Whether terms can be granted and would deliver, and what granting them would do.

use chrono_tz::Tz;
use itertools::Itertools;
use sqlx::PgConnection;

use super::check::Subject;
use crate::app::App;
use crate::error::{Error, Result};
use crate::grants::chain::{Chain, Limits, Raise};
use crate::grants::preview::{Commands, Steps};
use crate::values::text::{count, grouped, list};
use crate::values::{
    Amounts, Ask, JobId, Name, Problems, RequestId, Resource, Scope, Terms, Time, Window, hostlist, time,
};
use crate::{capacity, grants, jobs};

pub struct LimitChange {
    pub resource: Resource,
    pub standing: u64,
    pub asked: u64,
}

#[derive(Default)]
pub struct Assessment {
    pub facts: Vec<(String, String)>,
    pub warnings: Vec<String>,
    pub changes: Vec<LimitChange>,
    /// For an exception, the limits as they would be with it.
    pub limits: Option<Limits>,
    /// Only for those who may see them, and only once the scheduler has been read.
    pub commands: Option<Commands>,
}

/// Nodes that earlier requests of one batch of approvals would take.
pub type Tentative = Vec<(Name, Vec<Name>, Window)>;

pub struct Assessor<'a> {
    pub app: &'a App,
    pub subject: &'a Subject,
    pub zone: Tz,
    /// Asks for the commands too, which name the request.
    pub commands_for: Option<RequestId>,
}

impl Assessor<'_> {
    pub async fn assess(&self, db: &mut PgConnection, terms: &Terms, tentative: &mut Tentative) -> Result<Assessment> {
        let users = self.subject.check_people(db, terms).await?;
        let (window, cluster) = (terms.window(self.app.now()), &self.subject.share.cluster);
        let facts = match self.commands_for {
            Some(_) => grants::facts(&mut *db, cluster).await?,
            None => None,
        };
        let mut found = Assessment::default();
        found.fact("Length", time::show_length(window.length()));
        let steps = match &terms.ask {
            Ask::Reservation { partition, nodes, .. } => {
                let nodes = self.reservation(db, partition, *nodes, window, tentative, &mut found).await?;
                tentative.push((cluster.clone(), nodes.clone(), window));
                self.commands_for.map(|id| Steps::reservation(id, partition, window, &nodes, &users, self.app.now()))
            }
            Ask::Boost { jobs, level } => {
                let covered = self.boost(db, jobs, &mut found).await?;
                let levels = self.app.cluster(cluster).map(|cluster| grants::levels(&cluster.settings, facts.as_ref()));
                levels
                    .into_iter()
                    .flatten()
                    .find(|known| known.name == *level)
                    .map(|level| Steps::boost(&covered, level.points))
            }
            Ask::Exception { scope, amounts } => {
                let chain = self.chain(db).await?;
                self.exception(&chain, *scope, amounts, window, &mut found)?;
                Some(Steps::exception(&chain, *scope, amounts, window))
            }
        };
        found.commands = steps
            .zip(facts)
            .zip(self.app.cluster(cluster))
            .map(|((steps, facts), cluster)| steps.commands(cluster, &facts));
        Ok(found)
    }

    async fn chain(&self, db: &mut PgConnection) -> Result<Chain> {
        let Subject { share, owner, .. } = self.subject;
        Chain::load(db, &share.cluster, &share.account, &owner.cluster_login, self.app.now()).await
    }

    async fn reservation(
        &self,
        db: &mut PgConnection,
        partition: &Name,
        nodes: u64,
        window: Window,
        tentative: &Tentative,
        found: &mut Assessment,
    ) -> Result<Vec<Name>> {
        let cluster = &self.subject.share.cluster;
        let size = require_partition(db, cluster, partition, nodes).await?;
        let mut plan = capacity::load(db, self.app.zone(), cluster, partition, window, None).await?;
        tentative.iter().filter(|(on, ..)| on == cluster).for_each(|(_, nodes, window)| plan.take(nodes, &[*window]));
        let picked = grants::pick_nodes(&plan, partition, nodes, window, self.zone)?;
        let hardware = plan.hardware(&picked);
        found.fact("Free then", format!("{} of {} in {partition}", plan.free(window).count(), count(size, "node")));
        found.fact("Would get", format!("{}: {hardware}", hostlist::compress(&picked)));
        let hours = |amount: u64| grouped((amount as f64 * window.length().as_seconds_f64() / 3600.0).ceil() as u64);
        let costs = [(Resource::Cores, "core-hours"), (Resource::Gpus, "GPU-hours")];
        found.fact(
            "Cost",
            list(
                costs.iter().filter_map(|(resource, unit)| Some(format!("{} {unit}", hours(hardware.get(resource)?)))),
            ),
        );

        let chain = self.chain(db).await?;
        for (resource, amount) in hardware.iter() {
            let own = chain.member.lowest(resource, window).map(|limit| ("each member's limit".to_owned(), limit));
            let joint = chain
                .bound_above(Scope::PerMember, resource, window)
                .map(|(name, limit)| (format!("the ceiling of {name}"), limit));
            if let Some((which, limit)) =
                own.into_iter().chain(joint).min_by_key(|(_, limit)| *limit).filter(|(_, limit)| *limit < amount)
            {
                found.warnings.push(format!(
                    "A reservation lifts no limit. These nodes hold {}, but {which} is {}. To fill them, ask for an exception too.",
                    resource.quantity(amount),
                    resource.quantity(limit),
                ));
            }
        }
        Ok(picked)
    }

    /// Gives the jobs that are waiting and would be boosted.
    async fn boost(&self, db: &mut PgConnection, named: &[JobId], found: &mut Assessment) -> Result<Vec<JobId>> {
        let Subject { share, owner, .. } = self.subject;
        let mut waiting = jobs::waiting(db, &share.cluster, &share.account, &owner.cluster_login).await?;
        waiting.retain(|job| named.is_empty() || named.contains(&job.id));
        let later = if named.is_empty() { ", and any submitted later" } else { "" };
        found.fact("Covers", format!("{}{later}", count(waiting.len() as u64, "waiting job")));
        let missing = named.iter().filter(|id| !waiting.iter().any(|job| job.id == **id)).collect_vec();
        if !missing.is_empty() {
            let (who, share) = (&owner.name, &share.name);
            found.warnings.push(format!("Not among {who}'s waiting jobs in {share} when the queue was last read: {}. Only such jobs are boosted.", list(missing)));
        }
        Ok(waiting.iter().map(|job| job.id).collect())
    }

    fn exception(
        &self,
        chain: &Chain,
        scope: Scope,
        amounts: &Amounts,
        window: Window,
        found: &mut Assessment,
    ) -> Result<()> {
        let (limits, mut problems) = (chain.limits(scope), Problems::default());
        let raises_any = amounts
            .iter()
            .any(|(resource, asked)| limits.standing.get(resource).is_some_and(|standing| standing < asked));
        for (resource, asked) in amounts.iter() {
            let field = format!("{}.{}", scope.field(), resource.field());
            let Some(standing) = limits.standing.get(resource) else {
                problems.add(
                    &field,
                    format!("There is no {} on {} here, so there is nothing to raise.", scope.noun(), resource.noun()),
                );
                continue;
            };
            let above =
                chain.bound_above(scope, resource, window).filter(|(_, limit)| *limit < asked && standing < asked);
            if asked < standing || !raises_any {
                problems.add(
                    &field,
                    format!("Enter the new total, which must be above the present {}.", resource.quantity(standing)),
                );
            } else if let Some((name, limit)) = above {
                let limit = resource.quantity(limit);
                problems.add(&field, format!("The ceiling of {name}, {limit}, would still bind. Ask for no more than that, or have it raised first for the same time."));
            }
            found.changes.push(LimitChange { resource: resource.clone(), standing, asked });
        }
        problems.finish(Some(()))?;
        let overlapping = limits.raises.iter().filter(|raise| raise.window.overlaps(&window));
        found.warnings.extend(overlapping.map(|raise| {
            let until: Time = raise.window.ends_at;
            format!(
                "Another exception allows {} until {}. Where they overlap, the highest applies.",
                raise.amounts,
                time::show_end(until, self.zone)
            )
        }));
        let affected = match scope {
            Scope::Ceiling => format!("Everyone in {}", self.subject.share.name),
            Scope::PerMember => format!("Only {}", self.subject.owner.name),
        };
        found.fact("Applies to", affected);
        let asked = Raise { request: None, amounts: amounts.clone(), window };
        found.limits =
            Some(Limits { raises: limits.raises.iter().cloned().chain([asked]).collect(), ..limits.clone() });
        Ok(())
    }
}

impl Assessment {
    fn fact(&mut self, label: &str, value: String) {
        self.facts.push((label.to_owned(), value));
    }
}

/// The size of the partition, if it exists and has that many nodes.
pub async fn require_partition(db: &mut PgConnection, cluster: &str, name: &str, nodes: u64) -> Result<u64> {
    let partitions = capacity::partitions(db, cluster).await?;
    match partitions.iter().find(|partition| *partition.name == *name) {
        Some(partition) if nodes <= partition.nodes => Ok(partition.nodes),
        Some(partition) => Err(Error::invalid(
            "nodes",
            format!("{name} has {}. Ask for no more than that.", count(partition.nodes, "node")),
        )),
        None if partitions.is_empty() => Err(Error::invalid(
            "partition",
            format!("Berth has not been able to read the nodes of {cluster} yet. Try again shortly."),
        )),
        None => Err(Error::invalid(
            "partition",
            format!("The partitions of {cluster} are {}.", list(partitions.iter().map(|p| &p.name))),
        )),
    }
}
