//! From input to what is fit to file: terms that can be granted, within the site's rules, and who has to approve them.

use itertools::Itertools;
use sqlx::PgConnection;

use super::assess::{Assessment, Assessor};
use super::check::{self, Subject};
use super::ruling::Surroundings;
use super::{Request, RequestInput};
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::grants::GrantState;
use crate::policy::{self, Answer, Case, Event, Provisions, Ruling};
use crate::values::text::{self, given};
use crate::values::{Action, Allocation, Ask, Office, Problems, Terms, Window};

pub struct Examined {
    pub terms: Terms,
    pub answers: Vec<Answer>,
    pub assessment: Assessment,
    /// None are needed for giving something back, or where the rules approve at once.
    pub offices: Vec<Office>,
    pub provisions: Provisions,
    /// An amendment that asks for nothing more than the grant has.
    pub is_less: bool,
    /// The refusals that an admin has overridden, and why.
    pub overridden: Option<String>,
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
        let mut terms = subject.read_terms(app, actor, input, previous.as_ref(), problems)?;
        let granted = old.and_then(Request::granted_terms);
        if let (Some(terms), Some(grant)) = (&mut terms, old.and_then(|old| old.grant.as_ref())) {
            let is_from_now =
                grant.status.state == GrantState::Active && terms.starts_at.is_none_or(|start| start <= app.now());
            terms.starts_at = if is_from_now { Some(grant.status.window.starts_at) } else { terms.starts_at };
        }
        let questions = match old.filter(|old| old.draft.is_none()) {
            Some(old) => old.answers.iter().map(|answer| answer.question.clone()).collect(),
            None => app.config.policy.questions_for(subject.kind),
        };
        let answers = policy::read_answers(questions, &input.answers, problems);

        let assessor = Assessor { app, subject, zone: actor.zone, request: old, with_commands: false };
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
        let window = Window {
            starts_at: terms.starts_at.filter(|_| granted.is_some()).unwrap_or(terms.window(now).starts_at),
            ..terms.window(now)
        };
        let surroundings = Surroundings::load(db, app, subject, &terms.ask, terms.window(now), old).await?;
        let is_less = self.is_less(db, granted.as_ref(), &terms).await?;
        let case = Case {
            event: if granted.is_some() { Event::Amend } else { Event::File },
            // Notice was given when these nodes and this start were first asked for.
            asked_at: old
                .filter(|_| previous.is_some_and(|previous| !needs_new_notice(&previous, &terms)))
                .map_or(now, |old| old.created_at),
            granted_end: granted.as_ref().map(|granted| granted.ends_at),
            size: &assessment.size,
            hours: assessment.hours,
            answers: &answers,
            ..surroundings.case(subject, &terms.ask, window, now)
        };
        let (ruling, mut offices) = match (&granted, old) {
            (Some(granted), Some(old)) if is_less => {
                let given_back = Case {
                    event: Event::End,
                    asked_at: now,
                    window: Window { starts_at: granted.starts_at.unwrap_or(now), ends_at: granted.ends_at },
                    ..case.clone()
                };
                let is_same =
                    (granted.starts_at, granted.ends_at, &granted.ask) == (terms.starts_at, terms.ends_at, &terms.ask);
                let ruling = if is_same { Ruling::default() } else { app.config.policy.judge(&given_back, app.zone()) };
                (Ruling { provisions: old.provisions.clone(), ..ruling }, Vec::new())
            }
            _ => self.judge(&case, &assessment),
        };
        policy::require_answers(
            if is_final && !is_less { &answers } else { &[] },
            Some(&case),
            app.calendar(),
            problems,
        );
        let overridden = overrule(actor, &ruling.refusals, &input.overrule, problems);

        let is_for_oneself = subject.owner.id == actor.id || terms.ask.users().iter().any(|user| **user == actor.login);
        if !is_less
            && (assessment.needs_admin || overridden.is_some() && is_for_oneself)
            && !offices.contains(&Office::Admin)
        {
            offices.push(Office::Admin);
        }
        assessment.warnings.extend(ruling.advice);
        Ok(Some(Examined { terms, answers, assessment, offices, provisions: ruling.provisions, is_less, overridden }))
    }

    /// Each linked exception is held to the rules for its own share, and brings that share's approvers.
    fn judge(&self, case: &Case, assessment: &Assessment) -> (Ruling, Vec<Office>) {
        let (policy, zone) = (&self.app.config.policy, self.app.zone());
        let mut ruling = policy.judge(case, zone);
        if let Some(ask) = &change_within_renewal(case.ask) {
            let change = policy.judge(&Case { ask, hours: Default::default(), earlier: &[], ..case.clone() }, zone);
            ruling.refusals.extend(change.refusals);
            ruling.approvers.extend(change.approvers);
        }
        let mut offices =
            ruling.approvers.iter().map(|approver| approver.office(self.subject.share.group_id)).collect_vec();
        for (link, group, group_name) in assessment.links.iter().map(|(link, (group, name))| (link, *group, name)) {
            let ask = &Ask::Exception { scope: link.scope, amounts: link.amounts.clone() };
            let linked = Case {
                ask,
                share: &link.share,
                group: group_name,
                size: &link.amounts,
                hours: Default::default(),
                earlier: &[],
                ..case.clone()
            };
            let linked = policy.judge(&linked, zone);
            ruling.refusals.extend(linked.refusals);
            offices.extend(linked.approvers.iter().map(|approver| approver.office(group)));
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

    async fn is_less(&self, db: &mut PgConnection, granted: Option<&Terms>, terms: &Terms) -> Result<bool> {
        let (Some(granted), Some((old, grant))) = (granted, self.old.and_then(|old| Some((old, old.grant.as_ref()?))))
        else {
            return Ok(false);
        };
        let levels = check::level_names(self.app, &self.subject.share.cluster)?;
        let is_narrower = policy::check_narrower(granted, terms, &levels, self.app.now(), self.actor.zone).is_empty();
        let in_force = super::granting::live_links(db, old.id).await?;
        Ok(is_narrower
            && grant.holder == self.subject.owner.id
            && terms.links.iter().all(|link| link.is_within(&in_force)))
    }
}

fn needs_new_notice(old: &Terms, new: &Terms) -> bool {
    let is_larger = match (&old.ask, &new.ask) {
        (Ask::Reservation { partition, nodes, .. }, Ask::Reservation { partition: to, nodes: more, .. }) => {
            to != partition || more > nodes
        }
        _ => false,
    };
    is_larger || new.starts_at.is_none() || new.starts_at != old.starts_at
}

/// What a renewal changes besides the end and the budget is held to the rules for a change.
fn change_within_renewal(ask: &Ask) -> Option<Ask> {
    let Ask::Allocation(renewal @ Allocation { action: Action::Renew, .. }) = ask else { return None };
    let change = Allocation { action: Action::Change, budget: Default::default(), ..renewal.clone() };
    (!change.rows().is_empty()).then_some(Ask::Allocation(change))
}
