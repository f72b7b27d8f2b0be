//! The earliest slot that is free and that the site's rules allow.

use std::sync::Arc;

use chrono::{DurationRound, SubsecRound, TimeDelta};
use chrono_tz::Tz;
use sqlx::PgConnection;

use super::check::{self, Subject};
use super::node_input::Inventory;
use super::ruling::Surroundings;
use super::{Request, RequestInput, WindowInput};
use crate::access::Actor;
use crate::app::App;
use crate::capacity::{self, NodePlan, Occupancy};
use crate::error::{Error, Result};
use crate::policy::{Answer, ApproverRole, Case};
use crate::values::text::excerpt;
use crate::values::time::{self, Edge, FURTHEST_END};
use crate::values::{
    Alternative, Amounts, Ask, Hours, Kind, Name, NodeAsk, Problems, RequestId, Time, Typed, Window, hostlist,
};

const LONGEST_SLOT_HOURS: f64 = 24.0 * 366.0;

pub(super) struct Search<'a> {
    pub app: &'a App,
    subject: &'a Subject,
    pub occupancy: Arc<Occupancy>,
    surroundings: Surroundings,
    /// When the share, and all above it, take jobs.
    term: Window,
    /// What this request holds counts as free.
    except: Option<RequestId>,
    pub answers: &'a [Answer],
    /// Notice counts from here.
    pub asked_at: Time,
    /// If set, a slot will not do that needs an approver besides these.
    pub approvers: Option<Vec<ApproverRole>>,
}

pub(super) enum NoSlot {
    /// With those of its nodes that are out of service.
    Full(Vec<Name>),
    ShareEnds(Time),
    /// The rules' messages.
    Refused(Vec<String>),
}

/// Why a slot will not do, and the first later start that might.
struct Objection(Vec<String>, Option<Time>);

impl<'a> Search<'a> {
    /// `old` is the request that the slot is for, if there is one yet.
    pub async fn new(
        db: &mut PgConnection,
        app: &'a App,
        subject: &'a Subject,
        ask: &NodeAsk,
        old: Option<&'a Request>,
    ) -> Result<Self> {
        let term = sqlx::query!(
            "WITH RECURSIVE chain AS (SELECT id, parent_id, starts_at, ends_at FROM shares WHERE id = $1
                 UNION SELECT s.id, s.parent_id, s.starts_at, s.ends_at FROM shares s JOIN chain ON s.id = chain.parent_id)
             SELECT max(starts_at) AS starts_at, min(ends_at) AS ends_at FROM chain",
            subject.share.id as _,
        );
        let term = term.fetch_one(&mut *db).await?;
        Ok(Self {
            app,
            subject,
            occupancy: capacity::load(db, app, &subject.share.cluster).await?,
            surroundings: Surroundings::load(db, app, subject, &Ask::Reservation(ask.clone()), old).await?,
            term: Window {
                starts_at: term.starts_at.unwrap_or(Time::UNIX_EPOCH),
                ends_at: term.ends_at.unwrap_or(time::NEVER),
            },
            except: old.map(|old| old.id),
            answers: old.map_or(&[], |old| &old.answers),
            asked_at: app.now(),
            approvers: None,
        })
    }

    fn case<'c>(&'c self, ask: &'c Ask, size: &'c Amounts, window: Window) -> Case<'c> {
        let (asked_at, hours, answers) = (self.asked_at, Hours::of(size) * window.hours(), self.answers);
        Case { asked_at, size, hours, answers, ..self.surroundings.case(self.subject, ask, window, self.app.now()) }
    }

    /// Who the rules have approve these nodes at this time.
    pub fn approvers_of(&self, ask: &Ask, nodes: &[Name], window: Window) -> Vec<ApproverRole> {
        self.app
            .config
            .policy
            .judge(&self.case(ask, &self.occupancy.hardware(nodes), window), self.app.zone())
            .approvers
    }

    fn objection(&self, ask: &Ask, size: &Amounts, window: Window) -> Option<Objection> {
        let (policy, zone, case) = (&self.app.config.policy, self.app.zone(), self.case(ask, size, window));
        let ruling = policy.judge(&case, zone);
        if !ruling.refusals.is_empty() {
            let chance = policy.next_chance(&case, self.surroundings.next_release(window.starts_at), zone);
            return Some(Objection(ruling.refusals.into_iter().map(|(_, message)| message).collect(), chance));
        }
        self.approvers.as_ref().filter(|had| !ruling.approvers.iter().all(|needed| had.contains(needed)))?;
        let next_hour = (window.starts_at + TimeDelta::seconds(1)).duration_round_up(TimeDelta::hours(1)).ok();
        Some(Objection(Vec::new(), next_hour))
    }

    fn size(&self, plan: &NodePlan, ask: &NodeAsk, window: Window) -> Option<Amounts> {
        plan.pick(ask.nodes, window, None, &[]).map(|nodes| self.occupancy.hardware(&nodes))
    }

    /// Whether `ask` could be had in all of these windows.
    pub fn allows(&self, ask: &NodeAsk, windows: &[Window]) -> bool {
        let (Some(first), Some(last)) = (windows.first(), windows.last()) else { return false };
        let plan = self.occupancy.plan(ask, Window { ends_at: last.ends_at, ..*first }, self.except);
        let whole = Ask::Reservation(ask.clone());
        windows.iter().all(|window| {
            self.size(&plan, ask, *window).is_some_and(|size| self.objection(&whole, &size, *window).is_none())
        })
    }

    /// As long as `wanted` and no earlier, and clear of the windows `besides`.
    pub fn earliest(&self, ask: &NodeAsk, wanted: Window, besides: &[Window]) -> Result<Window, NoSlot> {
        let plan = self.occupancy.plan(ask, wanted, self.except);
        let (mut slots, whole) = (plan.slots(ask.nodes, wanted.length()), Ask::Reservation(ask.clone()));
        let down =
            self.occupancy.nodes.iter().filter(|node| !node.usable && node.suits(ask)).map(|node| node.name.clone());
        let (mut after, mut failure, mut size) =
            (wanted.starts_at.max(self.term.starts_at), NoSlot::Full(down.collect()), None);
        while let Some(slot) = slots.first_from(after).filter(|slot| slot.ends_at <= self.app.now() + FURTHEST_END) {
            if slot.ends_at > self.term.ends_at {
                return Err(NoSlot::ShareEnds(self.term.ends_at));
            }
            if let Some(other) = besides.iter().find(|other| other.overlaps(&slot)) {
                after = other.ends_at;
                continue;
            }
            // Picking nodes is the slow part, so the last pick stands in until the rules have no objection to it.
            let objection = size.as_ref().and_then(|size| self.objection(&whole, size, slot)).or_else(|| {
                size = self.size(&plan, ask, slot);
                self.objection(&whole, size.as_ref()?, slot)
            });
            let Some(Objection(refusals, chance)) = objection else { return Ok(slot) };
            if matches!(failure, NoSlot::Full(_)) || chance.is_none() {
                failure = NoSlot::Refused(refusals);
            }
            let Some(chance) = chance else { break };
            after = chance;
        }
        Err(failure)
    }
}

impl NoSlot {
    pub fn explain(&self, zone: Tz) -> String {
        match self {
            Self::Full(down) if down.is_empty() => "Too few nodes are free in the coming year.".into(),
            Self::Full(down) => format!(
                "No slot has enough nodes while these are out of service: {}.",
                excerpt(&hostlist::compress(down), 200)
            ),
            Self::ShareEnds(end) => {
                format!("No slot is free before the share ends, on {}.", time::show_end(*end, zone))
            }
            Self::Refused(messages) => {
                format!("The site's rules allow no slot in the coming year. {}", messages.join(" "))
            }
        }
    }
}

/// A slot, and the whole nodes that the question came to.
#[derive(serde::Serialize)]
pub struct Slot {
    #[serde(flatten)]
    pub window: Window,
    #[serde(skip)]
    pub ask: NodeAsk,
    #[serde(skip)]
    pub rounding: Option<String>,
}

/// For a reservation that a rule refuses: the first later slot of its length that none does, if there is one.
pub async fn later_within_rules(
    app: &App,
    actor: &Actor,
    input: &RequestInput,
    editing: Option<RequestId>,
) -> Result<Option<Alternative>> {
    let starts_at = input.starts_at.clone().unwrap_or_else(|| time::exact(app.now()));
    let asked = WindowInput { starts_at, ends_at: input.ends_at.clone().unwrap_or_default() }.read(actor.zone);
    let Some(asked) = asked.ok().filter(|_| input.kind == Some(Kind::Reservation) && input.repeat.is_none()) else {
        return Ok(None);
    };
    // From now to an end is no length that anyone chose.
    let hours = Typed::of(if input.starts_at.is_some() { asked.hours() } else { (asked.hours() * 4.0).ceil() / 4.0 });
    match earliest(app, actor, input, (&hours, Some(&time::exact(asked.starts_at))), editing).await {
        Ok(Slot { window, .. }) if window.starts_at > asked.starts_at.max(app.now()) => {
            Ok(Some(Alternative::later(window, actor.zone)))
        }
        Err(error @ Error::Internal(_)) => Err(error),
        _ => Ok(None),
    }
}

/// The first window of `hours` for the nodes that `input` asks for, from `after` or now.
/// The rules are those for its share, or else for the caller's first. `editing` is the request that it is for, if any.
pub async fn earliest(
    app: &App,
    actor: &Actor,
    input: &RequestInput,
    (hours, after): (&Typed, Option<&str>),
    editing: Option<RequestId>,
) -> Result<Slot> {
    let (db, now) = (&mut *app.db.acquire().await?, app.now());
    let subject = &check::subject_of_search(db, app, actor, input).await?;
    let old = match editing {
        Some(id) => Some(super::request::find(db, actor, id, now).await?),
        None => None,
    };
    let cluster = &app.require_cluster(&subject.share.cluster)?.settings;
    let occupancy = &*capacity::load(db, app, &cluster.name).await?;

    let mut problems = Problems::default();
    let ask = input.node_ask(&Inventory { cluster, occupancy }, &mut problems);
    let hours = hours.0.trim().parse::<f64>().ok().filter(|hours| (1.0 / 60.0..=LONGEST_SLOT_HOURS).contains(hours));
    let hours = problems
        .check("hours", hours.ok_or_else(|| "Give a number of hours, from a minute to a year, like 8 or 1.5.".into()));
    let after =
        after.map(|text| time::parse(text, actor.zone, Edge::Start)).transpose().and_then(|after| match after {
            Some(after) if after > now + FURTHEST_END => Err("Give a time within five years.".into()),
            after => Ok(after.unwrap_or(now).max(now).trunc_subsecs(0)),
        });
    let after = problems.check("after", after);
    let ((ask, hours), starts_at) = problems.finish(ask.zip(hours).zip(after))?;

    let wanted = Window { starts_at, ends_at: starts_at + TimeDelta::seconds((hours * 3600.0).round() as i64) };
    let search = Search::new(db, app, subject, &ask, old.as_ref()).await?;
    let window = search.earliest(&ask, wanted, &[]).map_err(|failure| Error::conflict(failure.explain(actor.zone)))?;
    let size =
        input.asks_by_resource().then(|| search.size(&occupancy.plan(&ask, window, editing), &ask, window)).flatten();
    Ok(Slot { window, rounding: size.and_then(|size| input.rounding(&ask, &size)), ask })
}
