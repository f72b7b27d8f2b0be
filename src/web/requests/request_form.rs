//! The one form that all kinds of request share.

use askama::Template;
use itertools::Itertools;

use super::allocation_form::{self, AllocationFields};
use super::filing::outlook;
use super::node_fields::{NodeFields, RepeatFields};
use super::outlook::Outlook;
use crate::audit::{EntryKind, Event};
use crate::grants::GrantState;
use crate::people::secrets;
use crate::policy::{AnswerType, Question};
use crate::requests::attachments::{self, Attachment};
use crate::requests::{self, FormOptions, Request};
use crate::scheduler::{Job, Wait};
use crate::values::{Action, Amounts, Kind, RequestState, Scope, text};
use crate::web::field::{Choice, Field};
use crate::web::form::Form;
use crate::web::frame::Reply;
use crate::web::parts::Times;
use crate::web::session::Visit;

#[derive(Template)]
#[template(path = "requests/form.html")]
struct RequestForm<'a> {
    kind: Kind,
    at_the_end: &'static str,
    form: &'a Form,
    times: Times,
    editing: Option<&'a Request>,
    /// The decision that sent it back.
    returned: Option<Event>,
    options: FormOptions,
    outlook: Outlook,
    /// The caller is not in the share, so someone else has to own it.
    needs_owner: bool,
    may_grant: bool,
    is_admin: bool,
    allocation: Option<AllocationFields<'a>>,
    questions: Vec<Question>,
    /// The files that came with an earlier try.
    uploads: Vec<Attachment>,
    owner: &'a str,
}

pub async fn show(visit: Visit, kind: Kind, editing: Option<&Request>, mut form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let options =
        requests::form_options(app, actor, kind, form.given("share").as_deref(), form.given("owner").as_deref())
            .await?;
    form.set_default("editing", editing.map(|request| request.id));
    let action =
        form.choice("allocation").unwrap_or(if options.shares.is_empty() { Action::New } else { Action::Change });
    let action = (kind == Kind::Allocation).then_some(action);
    for name in ["allocation", "shown_allocation"] {
        form.set(name, action.map(text::word).unwrap_or_default());
    }
    if action == Some(Action::New) {
        form.remove("shown_share");
        if !form.has("add_members") && !actor.is_admin() {
            form.set("add_members", &actor.login);
        }
    } else {
        // An amendment stays with its share, even if its author is not in that.
        let share = editing
            .filter(|request| request.grant.is_some())
            .map(|request| &request.share.name)
            .or(options.share.as_ref());
        if share.is_none() && !options.shares.is_empty() {
            return super::choose_share::show(&visit, kind, &address(kind, editing), form).await;
        }
        ["share", "shown_share"].into_iter().for_each(|name| form.set(name, share.map_or("", |share| share)));
    }
    form.set_default("key", Some(secrets::random()));
    form.set_default("level", options.levels.first());
    form.set_default("partition", options.partitions.iter().exactly_one().ok().map(|only| &only.name));
    form.set_default("scope", Some(if options.ceiling.is_empty() { Scope::PerMember } else { Scope::Ceiling }.field()));
    let is_member = options.members.iter().any(|member| *member.login == actor.login);
    form.set_default("owner", is_member.then_some(&actor.login));

    let questions = match editing.filter(|request| request.draft.is_none()) {
        Some(request) => request.answers.iter().map(|answer| answer.question.clone()).collect(),
        None => app.config.policy.questions_for(kind),
    };
    let allocation = match action {
        Some(action) => Some(AllocationFields::new(&visit, &form, action).await?),
        None => None,
    };
    let returned = match editing.filter(|request| request.state == RequestState::ChangesRequested) {
        Some(request) => requests::timeline(app, actor, request.id).await?,
        None => Vec::new(),
    };
    let content = RequestForm {
        returned: returned.into_iter().rfind(|event| event.kind == EntryKind::Decision),
        kind,
        form: &form,
        times: visit.times(),
        editing,
        at_the_end: app.abilities(options.cluster.as_deref().unwrap_or_default()).at_the_end(kind),
        outlook: outlook(&visit, kind, &form).await?,
        needs_owner: !is_member && kind != Kind::Allocation,
        may_grant: actor.is_admin() && matches!(kind, Kind::Reservation | Kind::Boost),
        is_admin: actor.is_admin(),
        allocation,
        questions,
        uploads: attachments::unused(app, actor, &form.attachments()).await?,
        owner: form.get("owner"),
        options,
    };
    form.page(editing.map_or(super::pitch(&kind).0.into(), |request| format!("Edit request #{}", request.id)), content)
}

fn address(kind: Kind, editing: Option<&Request>) -> String {
    editing.map_or(format!("/requests/new/{}", kind.word()), |request| format!("/requests/{}/edit", request.id))
}

impl RequestForm<'_> {
    fn address(&self) -> String {
        address(self.kind, self.editing)
    }

    fn is_filed(&self) -> bool {
        self.editing.is_some_and(|request| request.state != RequestState::Draft)
    }

    fn is_amendment(&self) -> bool {
        self.editing.is_some_and(|request| request.grant.is_some())
    }

    fn has_begun(&self) -> bool {
        self.editing
            .and_then(|request| request.grant.as_ref())
            .is_some_and(|grant| grant.status.state == GrantState::Active && grant.ask.series().is_none())
    }

    fn is_new_share(&self) -> bool {
        self.form.choice("allocation") == Some(Action::New)
    }

    fn question(&self, question: &Question) -> Field<'_> {
        let (name, form) = (question.field(), self.form);
        let is_optional = !question.required && question.required_when.is_none();
        let label = format!("{}{}", question.label, if is_optional { " (optional)" } else { "" });
        let field = match question.answer_type {
            AnswerType::Text => form.area(name, label),
            AnswerType::Number => form.number(name, label),
            AnswerType::Choice => form.radios(name, label, question.choices.iter().map(Choice::plain).collect_vec()),
            AnswerType::Date => form.date(name, label),
            AnswerType::Acknowledgement => form.switch(name, label),
        };
        let when = question.required_when.iter().map(|when| format!("Required only for: {}.", when.in_words()));
        field.hint([question.hint.clone()].into_iter().chain(when).join(" ").trim())
    }

    fn shares(&self) -> Vec<Choice> {
        self.options.shares.iter().map(Choice::plain).collect()
    }

    fn node_fields(&self) -> NodeFields<'_> {
        NodeFields { form: self.form, partitions: &self.options.partitions }
    }

    fn owners(&self) -> Vec<Choice> {
        let members = self
            .options
            .members
            .iter()
            .map(|member| Choice::new(&member.login, format!("{} ({})", member.name, member.login)));
        self.needs_owner.then(|| Choice::new("", "Choose…")).into_iter().chain(members).collect()
    }

    fn others(&self) -> Vec<Choice> {
        let others = self.options.members.iter().filter(|member| *member.login != *self.owner);
        others.map(|member| Choice::new(&member.login, &member.name)).collect()
    }

    fn jobs(&self) -> Vec<Choice> {
        let job = |job: &Job| {
            let why = match &job.wait {
                wait if wait.is_for_its_turn() => "In line",
                Wait::Limit(_) => "At a limit, which no boost lifts",
                _ => "Held up by something that no boost changes",
            };
            let label = format!("{} {}", job.array, job.name);
            Choice::new(job.array, label.trim()).hint(format!("{}. {why}", job.size.as_hardware()))
        };
        self.options.waiting_jobs.iter().map(job).collect()
    }

    fn levels(&self) -> Vec<Choice> {
        self.options.levels.iter().map(Choice::plain).collect()
    }

    /// The limits that there are to raise.
    fn limits(&self) -> Vec<(Scope, &Amounts)> {
        let both = [(Scope::Ceiling, &self.options.ceiling), (Scope::PerMember, &self.options.per_member)];
        both.into_iter().filter(|(_, limits)| !limits.is_empty()).collect()
    }

    fn scopes() -> [Choice; 2] {
        [
            Choice::of(Scope::Ceiling, "The share's ceiling").hint("What all members can use together"),
            Choice::of(Scope::PerMember, "The owner's own limit"),
        ]
    }
}
