//! From input to what is fit to file: terms that can be granted, within the site's rules, and who has to approve them.

use itertools::Itertools;
use sqlx::PgConnection;

use super::assess::{Assessment, Assessor, Reader};
use super::check::{self, Subject};
use super::ruling::Surroundings;
use super::{Request, RequestInput, offers};
use crate::access::Actor;
use crate::app::App;
use crate::capacity::bookings;
use crate::error::{Error, Result};
use crate::grants::{self, GrantState};
use crate::policy::{self, Answer, Case, Event, Provisions, Ruling};
use crate::values::text::{self, given};
use crate::values::{Action, Allocation, Ask, NodeAsk, Occurrence, Office, Problems, Terms, Time, Window};
use chrono::NaiveDate;

pub struct Examined {
    pub terms: Terms,
    pub answers: Vec<Answer>,
    pub assessment: Assessment,
    /// None are needed for giving something back, or where the rules approve at once.
    pub offices: Vec<Office>,
    pub provisions: Provisions,
    pub lessening: Option<Lessening>,
    /// How GPUs or cores became whole nodes.
    pub rounding: Option<String>,
    /// The refusals that an admin has overridden, and why.
    pub overridden: Option<String>,
}

/// Why an amendment needs no approval.
#[derive(Clone, Copy, PartialEq)]
pub enum Lessening {
    /// It asks for nothing more than the grant has.
    Less,
    /// It takes the slot that was offered for lost nodes.
    Offered,
}

pub struct Examiner<'a> {
    pub app: &'a App,
    pub actor: &'a Actor,
    pub subject: &'a Subject,
    pub old: Option<&'a Request>,
}

/// Turns the rules' refusals into problems, unless an admin gives a reason. Then gives what goes on the record.
pub fn overrule(
    actor: &Actor,
    refusals: &[(&str, String)],
    reason: &Option<String>,
    problems: &mut Problems,
) -> Option<String> {
    let Some(reason) = given(reason) else {
        refusals.iter().for_each(|(field, message)| problems.add_broken_rule(field, message));
        return None;
    };
    let reason =
        if actor.is_admin() { text::paragraphs(reason) } else { Err("Only a site admin can override a rule.".into()) };
    let reason = problems.check("override", reason).filter(|_| !refusals.is_empty())?;
    Some(format!("{}\nReason: {reason}", refusals.iter().map(|(_, message)| format!("Rule: {message}")).join("\n")))
}

impl Examiner<'_> {
    /// `None` if `problems` keep it from being judged. With `is_final`, answers that are required have to be there.
    pub async fn examine(
        &self,
        db: &mut PgConnection,
        input: &RequestInput,
        is_final: bool,
        problems: &mut Problems,
    ) -> Result<Option<Examined>> {
        let Self { app, actor, subject, old } = *self;
        let previous = old.and_then(Request::editable_terms);
        let mut terms = subject.read_terms(db, app, actor, (input, previous.as_ref()), problems).await?;
        let granted = old.and_then(Request::granted_terms);
        if let (Some(terms), Some(grant)) = (&mut terms, old.and_then(|old| old.grant.as_ref()))
            && terms.ask.series().is_none()
        {
            let is_from_now =
                grant.status.state == GrantState::Active && terms.starts_at.is_none_or(|start| start <= app.now());
            terms.starts_at = if is_from_now { Some(grant.status.window.starts_at) } else { terms.starts_at };
        }
        let questions = match old.filter(|old| old.draft.is_none()) {
            Some(old) => old.answers.iter().map(|answer| answer.question.clone()).collect(),
            None => app.config.policy.questions_for(subject.kind),
        };
        let answers = policy::read_answers(questions, &input.answers, problems);

        let assessor =
            Assessor { app, subject, zone: actor.zone, request: old, reader: Reader::Filer, with_commands: false };
        let assessed = match &terms {
            Some(terms) => Some(assessor.assess(db, terms, &mut Vec::new()).await),
            None => None,
        };
        let (mut terms, mut assessment) = match (terms, assessed) {
            (Some(terms), Some(Ok(assessment))) => (terms, assessment),
            (_, assessed) => {
                match assessed {
                    Some(Err(Error::Invalid(more))) => problems.0.extend(more.0),
                    Some(Err(Error::NodesTaken { .. })) if !problems.is_empty() => {}
                    Some(Err(error)) => return Err(error),
                    _ => {}
                }
                policy::require_answers(if is_final { &answers } else { &[] }, None, app.calendar(), problems);
                return Ok(None);
            }
        };
        terms.links = assessment.links.iter().map(|(link, _)| link.clone()).collect();

        let now = app.now();
        let surroundings = Surroundings::load(db, app, subject, &terms.ask, old).await?;
        let grant = old.and_then(|old| old.grant.as_ref());
        let lessening = self.lessening(db, granted.as_ref(), &terms).await?.filter(|lessening| {
            grant.is_some_and(|grant| grant.answers == answers)
                && (*lessening == Lessening::Offered || !assessment.takes_other_nodes)
        });
        let is_less = lessening.is_some();
        let cases = terms.occurrences(now).into_iter().map(|Occurrence { day, window }| {
            let asked_start = terms.times_of(day).and_then(|(start, _)| start);
            let window =
                Window { starts_at: asked_start.filter(|_| granted.is_some()).unwrap_or(window.starts_at), ..window };
            // Notice was given when these nodes and this start were first asked for.
            let had_notice = previous.as_ref().is_some_and(|previous| !needs_new_notice(previous, &terms, day));
            Case {
                event: if granted.is_some() { Event::Amend } else { Event::File },
                asked_at: old.filter(|_| had_notice).map_or(now, |old| old.created_at),
                granted_end: granted.as_ref().and_then(|granted| granted.times_of(day)).map(|(_, end)| end),
                size: &assessment.size,
                hours: assessment.hours,
                answers: &answers,
                ..surroundings.case(subject, &terms.ask, window, now)
            }
        });
        let mut cases = cases.collect_vec();
        // Occurrences that follow each other without a break are also judged as one.
        let unbroken = cases.chunk_by(|a, b| a.window.ends_at == b.window.starts_at).filter_map(|run| match run {
            [first, .., last] => Some(Case {
                window: Window { ends_at: last.window.ends_at, ..first.window },
                granted_end: last.granted_end,
                ..first.clone()
            }),
            _ => None,
        });
        cases.extend(unbroken.collect_vec());
        let case = cases.first().ok_or_else(|| Error::conflict("Its window has passed."))?;
        let (ruling, mut offices) = match (&granted, grant, lessening) {
            (Some(granted), Some(grant), Some(lessening)) => {
                let given_back = first_given_back(granted, &terms, now).filter(|_| lessening == Lessening::Less);
                let given_back =
                    given_back.map(|window| Case { event: Event::End, asked_at: now, window, ..case.clone() });
                let ruling = given_back.map(|case| app.config.policy.judge(&case, app.zone())).unwrap_or_default();
                (Ruling { provisions: grant.provisions.clone(), ..ruling }, Vec::new())
            }
            _ => self.judge(&cases, &assessment),
        };
        for case in cases.iter().filter(|_| is_final && !is_less) {
            let mut unanswered = Problems::default();
            policy::require_answers(&answers, Some(case), app.calendar(), &mut unanswered);
            unanswered.0.retain(|new| !problems.0.iter().any(|known| known.field == new.field));
            problems.0.extend(unanswered.0);
        }
        let overridden = overrule(actor, &ruling.refusals, &input.overrule, problems);

        let is_for_oneself = subject.owner.id == actor.id || terms.ask.users().iter().any(|user| **user == actor.login);
        if !is_less
            && (assessment.needs_admin || overridden.is_some() && is_for_oneself)
            && !offices.contains(&Office::Admin)
        {
            offices.push(Office::Admin);
        }
        let rounding = terms.ask.nodes().and_then(|ask| input.rounding(ask, &assessment.size));
        assessment.warnings.splice(0..0, rounding.clone());
        assessment.warnings.extend(ruling.advice);
        let provisions = ruling.provisions;
        Ok(Some(Examined { terms, answers, assessment, offices, provisions, lessening, overridden, rounding }))
    }

    /// `cases` are its occurrences. Each linked exception is held to the rules for its own share, and brings that share's approvers.
    fn judge(&self, cases: &[Case], assessment: &Assessment) -> (Ruling, Vec<Office>) {
        let (policy, zone) = (&self.app.config.policy, self.app.zone());
        let mut ruling = cases.iter().map(|case| policy.judge(case, zone)).fold(Ruling::default(), Ruling::and);
        if let Some(ask) = &change_within_renewal(cases[0].ask) {
            let change = policy.judge(&Case { ask, hours: Default::default(), earlier: &[], ..cases[0].clone() }, zone);
            ruling.refusals.extend(change.refusals);
            ruling.approvers.extend(change.approvers);
        }
        let mut offices =
            ruling.approvers.iter().map(|approver| approver.office(self.subject.share.group_id)).collect_vec();
        for ((link, (group, group_name)), case) in assessment.links.iter().cartesian_product(cases) {
            let ask = &Ask::Exception { scope: link.scope, amounts: link.amounts.clone() };
            let linked = Case {
                ask,
                share: &link.share,
                group: group_name,
                partition: None,
                size: &link.amounts,
                hours: Default::default(),
                earlier: &[],
                ..case.clone()
            };
            let linked = policy.judge(&linked, zone);
            ruling.refusals.extend(linked.refusals);
            offices.extend(linked.approvers.iter().map(|approver| approver.office(*group)));
        }
        ruling.refusals = ruling.refusals.into_iter().unique().collect();
        // Supervisors go first, beginning with the filer, whose filing is their approval.
        let is_filers = |office: &Office| matches!(office, Office::Supervisor(group) if self.actor.supervises(*group));
        (
            ruling,
            offices
                .into_iter()
                .unique()
                .sorted_by_key(|office| (!office.is_supervisor(), !is_filers(office)))
                .collect(),
        )
    }

    async fn lessening(
        &self,
        db: &mut PgConnection,
        granted: Option<&Terms>,
        terms: &Terms,
    ) -> Result<Option<Lessening>> {
        let (Some(granted), Some((old, grant))) = (granted, self.old.and_then(|old| Some((old, old.grant.as_ref()?))))
        else {
            return Ok(None);
        };
        let (levels, now) = (check::level_names(self.app, &self.subject.share.cluster)?, self.app.now());
        let is_within =
            |allowed: &Terms| policy::check_narrower(allowed, terms, &levels, now, self.actor.zone).is_empty();
        let in_force = grants::linked(db, old.id, now).await?.into_iter().map(|linked| linked.link).collect_vec();
        if grant.holder != self.subject.owner.id || !terms.links.iter().all(|link| link.is_within(&in_force)) {
            return Ok(None);
        }
        if is_within(granted) || !grant.is_degraded {
            return Ok(is_within(granted).then_some(Lessening::Less));
        }
        let booked = bookings::of(db, &[old.id]).await?;
        let mut offers =
            offers::offers(db, self.app, old, &booked).await?.into_iter().filter(|offer| offer.applies_at_once);
        Ok(offers.any(|offer| is_within(&granted.moved(offer.day, offer.window))).then_some(Lessening::Offered))
    }
}

fn needs_new_notice(old: &Terms, new: &Terms, day: Option<NaiveDate>) -> bool {
    let is_larger = old.ask.nodes().zip(new.ask.nodes()).is_some_and(|(old, new)| !new.is_within(old));
    let start = |terms: &Terms| terms.times_of(day).and_then(|(start, _)| start);
    is_larger || start(new).is_none() || start(new) != start(old)
}

/// The first granted window of which `less` keeps only a part, or nothing.
fn first_given_back(granted: &Terms, less: &Terms, now: Time) -> Option<Window> {
    let without_times =
        |ask: &Ask| ask.nodes().map_or(ask.clone(), |ask| Ask::Reservation(NodeAsk { series: None, ..ask.clone() }));
    let is_smaller = without_times(&granted.ask) != without_times(&less.ask);
    let days = granted.occurrences(now).into_iter().map(|one| one.day);
    let (starts_at, ends_at) =
        granted.times_of({ days }.find(|day| is_smaller || granted.times_of(*day) != less.times_of(*day))?)?;
    Some(Window { starts_at: starts_at.unwrap_or(now), ends_at })
}

/// What a renewal changes besides the end and the budget is held to the rules for a change.
fn change_within_renewal(ask: &Ask) -> Option<Ask> {
    let Ask::Allocation(renewal @ Allocation { action: Action::Renew, .. }) = ask else { return None };
    let change = Allocation { action: Action::Change, budget: Default::default(), ..renewal.clone() };
    (!change.rows().is_empty()).then_some(Ask::Allocation(change))
}
