//! Whether terms can be granted and would deliver, and what granting them would do.

use chrono_tz::Tz;
use itertools::Itertools;
use sqlx::PgConnection;

use super::Request;
use super::check::Subject;
use crate::app::{App, Cluster};
use crate::error::{Error, Result};
use crate::grants::chain::{Chain, Limits, Whose};
use crate::grants::preview::{Commands, Steps};
use crate::grants::{GrantState, Hands};
use crate::scheduler::{Facts, Lever};
use crate::values::text::{count, list};
use crate::values::{Amounts, Ask, GroupId, Hours, JobId, Link, Name, RequestId, Resource, Terms, Window, time};
use crate::{grants, jobs, queue};

/// How many of a boost's jobs have their ranks shown.
const MOST_RANKS: usize = 5;

pub struct LimitChange {
    pub resource: Resource,
    pub standing: u64,
    pub asked: u64,
}

#[derive(Default)]
pub struct Assessment {
    pub facts: Vec<(String, String)>,
    pub warnings: Vec<String>,
    /// What a reservation does to everyone else.
    pub impact: Vec<(&'static str, String)>,
    pub changes: Vec<LimitChange>,
    /// For an exception, the limits as they would be with it.
    pub limits: Option<Limits>,
    /// Only for those who may see them, and only once the scheduler has been read.
    pub commands: Option<Commands>,
    /// The further limits that it raises, each with its share's group.
    pub links: Vec<(Link, (GroupId, String))>,
    /// A reservation's holders could not fill it, and a linked exception would let them.
    pub offers_link: bool,
    /// The hardware or the limits, and the hours, by which the site's rules judge it.
    pub size: Amounts,
    pub hours: Hours,
    /// Whatever the rules say, an admin has to see this one.
    pub needs_admin: bool,
    /// A reservation would get a node that its grant does not have.
    pub(super) takes_other_nodes: bool,
    pub(super) steps: Steps,
}

/// Nodes that earlier requests of one batch of approvals would take.
pub type Tentative = Vec<(Name, Vec<Name>, Window)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    /// Of a form that is being filled in.
    Filer,
    /// Of a request that waits, from outside its group.
    Anyone,
    /// May know of the group's other requests.
    InGroup,
    /// May know of other groups' requests.
    ReadsAll,
}

pub struct Assessor<'a> {
    pub app: &'a App,
    pub subject: &'a Subject,
    pub zone: Tz,
    /// The stored request that these terms are for, if there is one yet.
    pub request: Option<&'a Request>,
    pub reader: Reader,
    pub with_commands: bool,
}

impl Assessor<'_> {
    pub async fn assess(&self, db: &mut PgConnection, terms: &Terms, tentative: &mut Tentative) -> Result<Assessment> {
        let (window, cluster) = (terms.window(self.app.now()), self.cluster()?);
        let facts = grants::facts(&mut *db, cluster.name()).await?;
        let mut found = Assessment::default();
        if !terms.is_permanent() && terms.ask.nodes().is_none() {
            found.fact("Length", time::show_length(window.length()));
        }
        let lever = match &terms.ask {
            Ask::Allocation(allocation) => {
                self.allocation(db, allocation, terms, &mut found).await?;
                Some(if allocation.priority_factor.is_some() { Lever::PriorityFactors } else { Lever::Limits })
            }
            Ask::Reservation(ask) => {
                let (users, chain) = self.on_share(db, terms).await?;
                self.reservation(db, (terms, ask), &users, tentative, &mut found).await?;
                self.fill_reservation(&chain, ask.raise_limits, window, &mut found)?;
                Some(Lever::Reservations)
            }
            Ask::Boost { jobs, level } => {
                self.on_share(db, terms).await?;
                self.boost(db, jobs, level, facts.as_ref(), &mut found).await?;
                Some(Lever::Boosts)
            }
            Ask::Exception { scope, amounts } => {
                let (_, chain) = self.on_share(db, terms).await?;
                self.exception(&chain, *scope, amounts, window, &mut found)?;
                self.doubt_exception(db, *scope, amounts, window, &mut found).await?;
                Some(Lever::Limits)
            }
        };
        let flaws = facts.iter().flat_map(|facts| &facts.flaws).filter(|flaw| Some(flaw.spoils) == lever);
        found.warnings.extend(
            flaws.map(|flaw| format!("{} An admin has to change that for this to have its effect.", flaw.problem)),
        );
        let caveats = facts.iter().flat_map(|facts| &facts.caveats).filter(|caveat| caveat.about == lever);
        found.warnings.extend(caveats.map(|caveat| caveat.text.clone()));
        if let Some(facts) = facts.filter(|_| self.with_commands) {
            found.commands =
                Some(std::mem::take(&mut found.steps).commands(cluster, &facts, Hands::load(db, cluster).await?));
        }
        Ok(found)
    }

    pub(super) fn cluster(&self) -> Result<&Cluster> {
        self.app.require_cluster(&self.subject.share.cluster)
    }

    /// The request whose grant this amends.
    pub(super) fn amended(&self) -> Option<RequestId> {
        self.request.filter(|request| request.grant.is_some()).map(|request| request.id)
    }

    /// What every grant within a share needs. Gives the cluster logins of those named, and the owner's limits.
    async fn on_share(&self, db: &mut PgConnection, terms: &Terms) -> Result<(Vec<Name>, Chain)> {
        let (Subject { share, owner, .. }, now) = (self.subject, self.app.now());
        let users = self.subject.check_people(db, terms).await?;
        let whose = Whose {
            cluster: &share.cluster,
            carrier: &share.carrier,
            login: &owner.cluster_login,
            except: self.amended(),
        };
        let (chain, window) = (Chain::load(db, whose, now).await?, terms.window(now));

        let has_begun = self
            .request
            .and_then(|request| request.grant.as_ref())
            .is_some_and(|grant| grant.status.state == GrantState::Active);
        if has_begun && window.starts_at > now && terms.ask.series().is_none() {
            return Err(Error::invalid(
                "starts_at",
                "The grant has begun, so its start cannot move. End it and ask again.",
            ));
        }
        for share in chain.ceilings.iter().filter_map(|limits| limits.share.as_ref()) {
            if let Some(end) = share.ends_at.filter(|end| *end < window.ends_at) {
                let message = format!(
                    "The share {} ends on {}. End by then, or have it renewed first.",
                    share.name,
                    time::show_end(end, self.zone)
                );
                return Err(Error::invalid("ends_at", message));
            }
            if let Some(start) = share.starts_at.filter(|start| *start > window.starts_at) {
                return Err(Error::invalid(
                    "starts_at",
                    format!(
                        "The share {} starts on {}. Start then or later.",
                        share.name,
                        time::show(start, self.zone)
                    ),
                ));
            }
        }
        Ok((users, chain))
    }

    async fn boost(
        &self,
        db: &mut PgConnection,
        named: &[JobId],
        level: &Name,
        facts: Option<&Facts>,
        found: &mut Assessment,
    ) -> Result<()> {
        let (Subject { share, owner, .. }, settings) = (self.subject, &self.cluster()?.settings);
        let waiting = jobs::waiting(db, &share.cluster, &share.carrier.account, &owner.cluster_login).await?;
        let waiting = waiting.iter().filter(|(job, _)| named.is_empty() || named.contains(&job.array)).collect_vec();
        let mut covered = waiting.iter().map(|(job, _)| job.whole()).sorted().dedup().collect_vec();
        if !settings.is_readable() {
            if settings.boost_levels.is_empty() {
                return Err(Error::invalid(
                    "level",
                    "Berth cannot read this cluster's priorities, and the site has set no boost levels.",
                ));
            }
            if named.is_empty() {
                return Err(Error::invalid("jobs", "Berth cannot read this cluster's queue, so name the jobs."));
            }
            covered = named.iter().copied().map(crate::scheduler::JobPart::plain).collect();
        }
        let later = if named.is_empty() { ", and any submitted later" } else { "" };
        found.fact("Covers", format!("{}{later}", count(covered.len() as u64, "waiting job")));
        let missing = named.iter().filter(|id| !covered.iter().any(|job| job.array == **id)).collect_vec();
        if !missing.is_empty() {
            let (who, share) = (&owner.name, &share.name);
            found.warnings.push(format!("Not among {who}'s waiting jobs in {share} when the queue was last read: {}. Only such jobs are boosted.", list(missing)));
        }
        let levels = crate::scheduler::levels(settings, facts);
        let Some(level) = levels.iter().position(|known| known.name == *level) else { return Ok(()) };
        found.steps.boost(&covered, levels[level].points);
        if !settings.is_readable() || waiting.is_empty() {
            return Ok(());
        }
        let moves = queue::boost::moves(&waiting, &levels, level);
        moves.iter().take(MOST_RANKS).for_each(|one| found.fact(&format!("Job {}", one.job.array), one.words()));
        if !moves.iter().any(queue::boost::Move::helps) {
            found.warnings.push("As the queue stands, this boost would start no job sooner. Each that it covers is held up by something other than its rank, such as a limit, or would pass no job. The queue says why each one waits.".into());
        }
        Ok(())
    }
}

impl Assessment {
    pub(super) fn fact(&mut self, label: &str, value: String) {
        self.facts.push((label.to_owned(), value));
    }
}
