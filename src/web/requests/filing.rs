//! The form that files a request, and edits one.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};
use itertools::Itertools;

use super::fields;
use super::outlook::Outlook;
use crate::app::App;
use crate::error::{Error, Result};
use crate::people::secrets;
use crate::requests::{self, Filing, FormOptions, Request, RequestInput};
use crate::values::text::count;
use crate::values::{Amounts, Kind, RequestId, RequestState, Scope};
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::frame::{Reply, fragment, go};
use crate::web::parts::Times;
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new()
        .route(
            "/requests/new/{kind}",
            get(async |visit, Path(kind), form| show(visit, kind, None, form).await).post(file),
        )
        .route(
            "/requests/new/{kind}/outlook",
            post(async |visit, Path(kind), form| fragment(outlook(&visit, kind, &form).await?)),
        )
        .route("/requests/{id}/edit", get(edit_form).post(edit))
}

fn read(visit: &Visit, kind: Kind, form: &Form) -> RequestInput {
    let reason = Some(form.get("reason").to_owned());
    let base = RequestInput {
        kind: Some(kind),
        share: form.given("share"),
        owner: form.given("owner"),
        reason,
        ..RequestInput::default()
    };
    let mut input = fields::read_terms(form, visit.actor.zone, base);
    // The form asks who else may use the nodes.
    if let Some(users) = input.users.as_mut().filter(|_| form.given("without_owner").is_none()) {
        users.push(form.given("owner").unwrap_or(visit.actor.login.clone()));
    }
    input
}

async fn outlook(visit: &Visit, kind: Kind, form: &Form) -> Result<Outlook> {
    let (assessed, deciders) = match requests::preview(&visit.app, &visit.actor, &read(visit, kind, form)).await {
        Ok(preview) => (Ok(preview.assessment), preview.deciders),
        Err(error) => (Err(error), Vec::new()),
    };
    let mut outlook = Outlook::new(assessed, visit.times(), Some(form))?;
    outlook.deciders = deciders;
    Ok(outlook)
}

/// What the pressed button asks for, or `None` if it only changes the form.
fn filing(visit: &Visit, form: &mut Form) -> Option<Filing> {
    if let Some((start, end)) = form.get("slot").to_owned().split_once('/') {
        form.set("starts_at", start);
        form.set("ends_at", end);
        fields::split_times(form, visit.actor.zone);
        return None;
    }
    if form.get("share") != form.get("shown_share") && form.has("shown_share") {
        ["users", "jobs", "owner", "scope"].iter().for_each(|name| form.remove(name));
        return None;
    }
    if form.has("action") { form.choice("action") } else { Some(Filing::File) }
}

async fn file(visit: Visit, Path(kind): Path<Kind>, mut form: Form) -> Reply {
    let Some(filing) = filing(&visit, &mut form) else { return show(visit, kind, None, form).await };
    let input = read(&visit, kind, &form);
    // A double click repeats both parts. Going back and asking for something else does not.
    let key = form.given("key").map(|key| format!("{key:.64} {} {}", form.get("action"), hex::encode(input.digest())));
    match requests::file(&visit.app, &visit.actor, input, filing, key.as_deref()).await {
        Ok(request) => filed(&request),
        Err(error) => show(visit, kind, None, form.refused(error)?).await,
    }
}

fn filed(request: &Request) -> Reply {
    go(format!("/requests/{}?done={}", request.id, if request.state.is_open() { "filed" } else { "saved" }))
}

async fn edit_form(visit: Visit, Path(id): Path<RequestId>) -> Reply {
    let view = requests::view(&visit.app, &visit.actor, id).await?;
    if !view.can.edit {
        return go(format!("/requests/{id}"));
    }
    let request = view.request;
    let mut input = request.to_input(request.asked.as_ref(), visit.actor.zone);
    let without_owner = input.users.as_ref().is_some_and(|users| !users.contains(&request.owner.login.to_string()));
    input.users.iter_mut().for_each(|users| users.retain(|user| *user != *request.owner.login));
    let mut form = fields::fill(&input, visit.actor.zone);
    form.set("revision", request.revision);
    form.set_default("without_owner", without_owner.then_some(true));
    show(visit, request.kind, Some(&request), form).await
}

async fn edit(visit: Visit, Path(id): Path<RequestId>, mut form: Form) -> Reply {
    let old = requests::get(&visit.app, &visit.actor, id).await?;
    let Some(filing) = filing(&visit, &mut form) else { return show(visit, old.kind, Some(&old), form).await };
    let (input, revision) = (read(&visit, old.kind, &form), form.get("revision").parse().unwrap_or(0));
    match requests::edit(&visit.app, &visit.actor, id, revision, filing, |_| Ok(input)).await {
        Ok(request) => filed(&request),
        Err(error) => {
            // They have now been told what changed, so sending it again goes through.
            if matches!(error, Error::Conflict(_)) {
                form.set("revision", old.revision);
            }
            show(visit, old.kind, Some(&old), form.refused(error)?).await
        }
    }
}

#[derive(Template)]
#[template(path = "requests/form.html")]
struct RequestForm<'a> {
    kind: Kind,
    form: &'a Form,
    times: Times,
    editing: Option<&'a Request>,
    options: FormOptions,
    outlook: Outlook,
    /// The caller is not in the share, so someone else has to own it.
    needs_owner: bool,
    may_grant: bool,
    owner: &'a str,
}

async fn show(visit: Visit, kind: Kind, editing: Option<&Request>, mut form: Form) -> Reply {
    let Visit { app, actor } = &visit;
    let options =
        requests::form_options(app, actor, kind, form.given("share").as_deref(), form.given("owner").as_deref())
            .await?;
    form.set("share", options.share.as_deref().unwrap_or_default());
    form.set("shown_share", options.share.as_deref().unwrap_or_default());
    form.set_default("key", Some(secrets::random()));
    form.set_default("level", options.levels.first());
    form.set_default("partition", options.partitions.iter().exactly_one().ok().map(|only| &only.name));
    form.set_default("scope", Some(if options.ceiling.is_empty() { Scope::PerMember } else { Scope::Ceiling }.field()));
    let is_member = options.members.iter().any(|member| *member.login == actor.login);
    form.set_default("owner", is_member.then_some(&actor.login));

    let is_unfiled = editing.is_none_or(|request| request.state == RequestState::Draft);
    let content = RequestForm {
        kind,
        form: &form,
        times: visit.times(),
        editing,
        outlook: outlook(&visit, kind, &form).await?,
        needs_owner: !is_member,
        may_grant: actor.is_admin() && is_unfiled && kind != Kind::Exception,
        owner: form.get("owner"),
        options,
    };
    form.page(editing.map_or(super::pitch(&kind).0.into(), |request| format!("Edit request #{}", request.id)), content)
}

impl RequestForm<'_> {
    fn address(&self) -> String {
        self.editing
            .map_or(format!("/requests/new/{}", self.kind.word()), |request| format!("/requests/{}/edit", request.id))
    }

    fn is_filed(&self) -> bool {
        self.editing.is_some_and(|request| request.state != RequestState::Draft)
    }

    fn shares(&self) -> Vec<Choice> {
        self.options.shares.iter().map(Choice::plain).collect()
    }

    fn partitions(&self) -> Vec<Choice> {
        let kinds = |kinds: &[(u64, Amounts)]| {
            kinds
                .iter()
                .map(|(nodes, each)| format!("{} with {}", count(*nodes, "node"), each.as_hardware()))
                .join("; ")
        };
        self.options
            .partitions
            .iter()
            .map(|partition| Choice::plain(&partition.name).hint(kinds(&partition.kinds)))
            .collect()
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
        let job = |job: &crate::jobs::WaitingJob| {
            Choice::plain(job.id).hint(format!("{}. Waits for: {}", job.size.as_hardware(), job.reason))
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
