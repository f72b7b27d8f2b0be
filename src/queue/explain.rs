//! Why a job waits, and the one thing that would help. Pure.

use chrono::TimeDelta;
use chrono_tz::Tz;
use serde::Serialize;

use super::bounds::{Bound, Need};
use crate::jobs::ranking::{Standing, is_fixed};
use crate::jobs::{Summary, openings};
use crate::scheduler::Level;
use crate::scheduler::{Facts, Job, Lever, Measure, Queue, Wait};
use crate::values::text::{count, excerpt, grouped};
use crate::values::{Name, Resource, Scope, Time, time};

/// A gap shorter than this is of no use to anyone.
const SHORTEST_GAP: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    /// A few words, for a list.
    pub label: &'static str,
    pub why: String,
    pub advice: String,
    pub remedy: Option<Remedy>,
    /// Whether a shorter time limit would let it start sooner.
    pub backfill: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remedy {
    /// `amount` is the new total, in the resource's unit in forms.
    Exception {
        share: Name,
        scope: Scope,
        resource: String,
        amount: u64,
    },
    Boost {
        share: Name,
        level: Name,
    },
    /// The job has to be submitted again, as the job check corrects it.
    Correction,
}

impl Remedy {
    pub(super) fn raising(bound: &Bound, total: u64) -> Option<Self> {
        let ((share, scope), Measure::Amount(resource)) = (bound.raised_by.clone()?, &bound.limit.measure) else {
            return None;
        };
        let amount = if *resource == Resource::Memory { total.div_ceil(1024) } else { total };
        Some(Self::Exception { share, scope, resource: resource.field(), amount })
    }
}

pub struct Case<'a> {
    pub job: &'a Job,
    pub standing: &'a Standing,
    /// The share that it runs in, if its owner is a member.
    pub share: Option<&'a Name>,
    pub is_restricted: bool,
    pub bounds: &'a [Bound],
    pub facts: &'a Facts,
    pub levels: &'a [Level],
    pub summary: &'a Summary,
    pub read_at: Time,
    pub zone: Tz,
}

fn said(label: &'static str, why: impl Into<String>, advice: impl Into<String>) -> Explanation {
    Explanation { label, why: why.into(), advice: advice.into(), ..Explanation::default() }
}

const NO_BOOST: &str = "A boost would not help.";

impl Case<'_> {
    /// PBS takes such a job, and says only that it waits for resources.
    fn outgrows_every_node(&self) -> bool {
        let (nodes, cores) = (self.job.node_count, self.job.size.get(&Resource::Cores));
        nodes > 0 && self.summary.most_cores.is_some_and(|most| cores > Some(most * nodes))
    }

    pub fn explain(&self) -> Explanation {
        let job = self.job;
        if !job.waiting {
            let until = job.ends_at.map(|end| format!(", until {} at the latest", time::show(end, self.zone)));
            return said(
                "Running",
                if job.stopping {
                    "It is ending.".into()
                } else {
                    format!("It is running{}.", until.unwrap_or_default())
                },
                "",
            );
        }
        let unboostable = |label, why: &str, advice: &str| said(label, why, format!("{advice} {NO_BOOST}").trim());
        let never = |why: &str| Explanation {
            remedy: Some(Remedy::Correction),
            ..unboostable("Cannot run", why, "Submit a corrected job, and cancel this one.")
        };
        let (queue, dependency) = (
            self.queue(),
            excerpt(&job.dependency.as_deref().unwrap_or("not shown").replace("(unfulfilled)", ""), 200),
        );
        let partition = queue.map_or("its partition".into(), |queue| format!("the partition {}", queue.name));
        let allows = |measure: Measure, most: Option<u64>| {
            most.map_or("allows".into(), |most| format!("allows, which is {}", measure.quantity(most)))
        };
        match &job.wait {
            Wait::Unknown => said(
                "Waiting",
                format!("The scheduler gives the reason “{}”, which Berth does not know.", excerpt(&job.reason, 200)),
                "An admin can tell you what it means.",
            ),
            Wait::TooLong | Wait::TooLarge | Wait::PartitionClosed if job.partition.contains(',') => said(
                "Waiting",
                "One of the partitions that it names cannot take it.",
                "It can still start in another of them, if it fits there.",
            ),
            Wait::Resources | Wait::Limit(_) if self.outgrows_every_node() => {
                never("It asks for more cores on one node than any node has.")
            }
            Wait::NotConsidered => self.in_line("Just submitted", "The scheduler has not looked at it yet."),
            Wait::Priority => self.in_line("In line", "Jobs of higher priority wait for the same nodes."),
            Wait::Resources => self.in_line("Waits for nodes", "The nodes that it needs are busy."),
            Wait::NodesUnavailable => {
                let why =
                    "The nodes that it needs are out of service, or are reserved before its time limit would be over.";
                Explanation {
                    backfill: self.backfill(),
                    ..unboostable("Nodes unavailable", why, "The calendar shows when they are free again.")
                }
            }
            Wait::Licences => unboostable(
                "Waits for licences",
                "The software licences that it asks for are all in use.",
                "It starts when other jobs return some.",
            ),
            Wait::Limit(measure) => self.limited(measure),
            Wait::OtherLimit => unboostable(
                "At a limit",
                &format!(
                    "A limit that Berth does not manage holds it back. The scheduler says: “{}”.",
                    excerpt(&job.reason, 200)
                ),
                "It can start once other jobs have ended, unless it is above the limit by itself. Only an admin can raise this one.",
            ),
            Wait::NextTask => self.in_line(
                "Has begun",
                "Some of its tasks have started. The scheduler does not say what the others wait for.",
            ),
            Wait::Impossible => never(&format!("The scheduler says: “{}”.", excerpt(&job.reason, 200))),
            Wait::Dependency => unboostable(
                "Waits for a job",
                &format!("It waits for another job: {dependency}."),
                "Look at why that one has not finished.",
            ),
            Wait::FailedDependency => {
                never(&format!("It depends on a job that did not end as required: {dependency}. It will never start."))
            }
            Wait::HeldByOwner => {
                unboostable("Held", "Its owner has put it on hold.", "It joins the line when its owner releases it.")
            }
            Wait::HeldByAdmin => {
                unboostable("Held by an admin", "An admin has put it on hold.", "Only an admin can release it.")
            }
            Wait::BeginTime => {
                let start = job.starts_at.map_or("a later time".into(), |start| time::show(start, self.zone));
                unboostable("Deferred", &format!("It was told not to start before {start}."), "")
            }
            Wait::ArrayCap => unboostable(
                "At its array's cap",
                "As many of its tasks are running as the array allows at once.",
                "The next starts when one ends.",
            ),
            Wait::Reservation => unboostable(
                "Waits for its reservation",
                "Its reservation has not begun.",
                "It can start when the reservation does.",
            ),
            Wait::PartitionClosed => unboostable(
                "Partition closed",
                &format!("Admins have stopped {partition} from starting jobs."),
                "It starts once that is open again.",
            ),
            Wait::TooLong => never(&format!(
                "It asks for more time than {partition} {}.",
                allows(Measure::Minutes, queue.and_then(|queue| queue.most_minutes))
            )),
            Wait::TooLarge => never(&format!(
                "It asks for a number of nodes outside what {partition} {}.",
                allows(Measure::Nodes, queue.and_then(|queue| queue.most_nodes))
            )),
            Wait::WrongAccount => never(&format!(
                "Its owner may not use the account {} with the QOS {} in {partition}.",
                job.account, job.qos
            )),
        }
    }

    fn queue(&self) -> Option<&Queue> {
        self.facts.queue(&self.job.partition)
    }

    fn limited(&self, measure: &Measure) -> Explanation {
        let mut size = self.job.size.clone();
        // Until it starts, a job that wants its nodes to itself shows only the cores that it named.
        if let Some(each) = self.summary.node_cores.get(self.job.partition.as_str()).filter(|_| self.job.is_exclusive) {
            size.0.entry(Resource::Cores).and_modify(|cores| *cores = (each * self.job.node_count).max(*cores));
        }
        let need = Need { size: &size, nodes: self.job.node_count, minutes: self.job.minutes };
        let asked = |bound: &Bound| need.of(&bound.limit.measure);
        let binding = self.bounds.iter().filter(|bound| {
            bound.limit.measure.is_like(measure) && asked(bound) > 0 && bound.used + asked(bound) > bound.limit.value
        });
        let Some(bound) = binding.min_by_key(|bound| asked(bound) <= bound.limit.value) else {
            let why = format!(
                "The scheduler says that a limit holds it back ({}), but none that Berth last read is reached.",
                self.job.reason
            );
            return said(
                "At a limit",
                why,
                format!("The limit may just have been raised or freed. Look again in a minute. {NO_BOOST}"),
            );
        };
        let (asked, quantity) = (asked(bound), |amount| bound.limit.measure.quantity(amount));
        let exception = Remedy::raising(bound, bound.used + asked);
        if asked > bound.limit.value {
            let why =
                format!("It asks for {}, but {}. As things stand it can never start.", quantity(asked), bound.words());
            // No GPUs at all marks a share that is not meant for such work.
            return match exception.filter(|_| bound.limit.value > 0) {
                None => Explanation {
                    remedy: Some(Remedy::Correction),
                    ..said("Cannot run", why, format!("Submit a corrected job, and cancel this one. {NO_BOOST}"))
                },
                remedy => Explanation {
                    remedy,
                    ..said("Above a limit", why, format!("An exception can raise the limit for a while. {NO_BOOST}"))
                },
            };
        }
        let why = format!(
            "It has reached a limit: {}. In use: {}. It needs {} on top of that.",
            bound.words(),
            quantity(bound.used),
            quantity(asked).replace("running ", "")
        );
        let raise = if exception.is_some() {
            "An exception can raise the limit for a while."
        } else {
            "Its owner cannot ask to raise this limit here."
        };
        Explanation {
            remedy: exception,
            ..said("At a limit", why, format!("It can start once enough of those jobs have ended. {raise} {NO_BOOST}"))
        }
    }

    fn in_line(&self, label: &'static str, why: &str) -> Explanation {
        let (advice, remedy) = self.boost();
        Explanation { remedy, backfill: self.backfill(), ..said(label, why, advice) }
    }

    /// The lowest level that gains as much as the highest would.
    fn boost(&self) -> (String, Option<Remedy>) {
        let no = |why: &str| (format!("{why} {NO_BOOST}"), None);
        let Some(rank) = &self.standing.rank else { return (String::new(), None) };
        let best = rank
            .boosted
            .iter()
            .zip(self.levels)
            .min_by_key(|(place, _)| **place)
            .filter(|(place, _)| **place < rank.place);
        match (best, self.share) {
            _ if self.is_restricted => no("Its owner's access is restricted."),
            _ if rank.is_next && self.job.wait == Wait::Priority => (
                "They are in another partition, or have just started, so Berth cannot tell what a boost would gain."
                    .into(),
                None,
            ),
            _ if rank.is_next => no("No job ahead of it waits for these nodes, so it is next."),
            _ if self.facts.spoils(Lever::Boosts) => no("This cluster's settings give a boost no effect."),
            _ if is_fixed(self.job, self.standing.factors.as_ref()) => no("An admin has fixed its priority."),
            (None, _) => no("The jobs ahead of it have more priority than any boost adds."),
            (_, None) => ("It does not run in one of its owner's shares, so no boost can be asked for.".into(), None),
            (Some((place, level)), Some(share)) => (
                format!(
                    "If it faces a deadline, a boost ({}) would move it from rank {} to {}, past {}.",
                    level.name,
                    grouped(rank.place),
                    grouped(*place),
                    count(rank.place - place, "job")
                ),
                Some(Remedy::Boost { share: share.clone(), level: level.name.clone() }),
            ),
        }
    }

    fn backfill(&self) -> Option<String> {
        if self.job.reservation.is_some() {
            return None;
        }
        let left = openings::gap(&self.summary.openings, self.job).map(|end| end.map(|end| end - self.read_at));
        let limit = self.job.minutes.map_or(TimeDelta::MAX, |minutes| TimeDelta::minutes(minutes as i64));
        Some(match left {
            _ if !self.facts.backfills => "A shorter time limit would not help: this cluster has no backfill.".into(),
            None => "A shorter time limit would not start it now: too little is free for it.".into(),
            Some(Some(gap)) if gap < SHORTEST_GAP => {
                "A shorter time limit would not start it now: what is free is about to be needed.".into()
            }
            Some(Some(gap)) if gap < limit => {
                // The scheduler needs a little room, and time passes.
                let fits = time::show_length(TimeDelta::minutes(gap.num_minutes() * 9 / 10));
                format!("With a time limit of {fits} or less it could start now, in a gap before its nodes are needed.")
            }
            Some(_) => "Its time limit is not the obstacle: Berth sees no planned start that it would run into.".into(),
        })
    }
}
