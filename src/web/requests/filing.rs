//! Filing a request, editing or amending one, and asking again.

use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::outlook::Outlook;
use super::request_form::show;
use super::{fields, node_fields};
use crate::app::App;
use crate::error::{Error, Result};
use crate::requests::{self, Filing, Request, RequestInput};
use crate::values::{Action, Kind, RequestId, Terms, Typed};
use crate::web::form::Form;
use crate::web::frame::{Reply, fragment, go};
use crate::web::session::Visit;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/requests/new/{kind}", get(new_form).post(file))
        .route(
            "/requests/new/{kind}/outlook",
            post(async |visit, Path(kind), form| fragment(outlook(&visit, kind, &form).await?)),
        )
        .route("/requests/{id}/edit", get(edit_form).post(edit))
        .route("/requests/{id}/again", get(ask_again))
}

/// A link can fill it in.
async fn new_form(visit: Visit, Path(kind): Path<Kind>, mut form: Form) -> Reply {
    form.split_times(visit.actor.zone);
    node_fields::spread(&mut form);
    show(visit, kind, None, form).await
}

fn read(visit: &Visit, kind: Kind, form: &Form) -> RequestInput {
    let is_new_share = form.choice("allocation") == Some(Action::New);
    let answers =
        form.pairs().filter_map(|(name, text)| Some((name.strip_prefix("answers.")?.to_owned(), Typed::of(text))));
    let base = RequestInput {
        kind: Some(kind),
        share: form.given("share"),
        group: form.given("group").filter(|_| is_new_share),
        cluster: form.given("cluster").filter(|_| is_new_share),
        owner: form.given("owner"),
        reason: Some(form.get("reason").to_owned()),
        answers: answers.collect(),
        attachments: form.attachments(),
        overrule: form.given("override"),
        ..RequestInput::default()
    };
    let mut input = fields::read_terms(form, visit.actor.zone, base);
    // The form asks who else may use the nodes.
    if let Some(users) = input.users.as_mut().filter(|_| form.given("without_owner").is_none()) {
        users.push(form.given("owner").unwrap_or(visit.actor.login.clone()));
    }
    input
}

pub async fn outlook(visit: &Visit, kind: Kind, form: &Form) -> Result<Outlook> {
    let editing = form.get("editing").parse().ok().map(RequestId);
    let input = read(visit, kind, form);
    let (assessed, deciders) = match requests::preview(&visit.app, &visit.actor, &input, editing).await {
        Ok(preview) => (Ok(preview.assessment), Some(preview.deciders)),
        Err(error) => (Err(node_fields::at_form_fields(error)), None),
    };
    let breaks_a_rule =
        matches!(&assessed, Err(Error::Invalid(problems)) if problems.0.iter().any(|problem| problem.rule));
    let mut outlook = Outlook::new(assessed, visit.times(), Some(form))?;
    outlook.deciders = deciders;
    if breaks_a_rule {
        outlook.alternatives.extend(requests::later_within_rules(&visit.app, &visit.actor, &input, editing).await?);
    }
    Ok(outlook)
}

/// Fills in the first slot of the hours typed, from the start typed or from now.
async fn find_slot(visit: &Visit, mut form: Form) -> Result<Form> {
    // Enter in that field presses the button that files.
    if form.get("action") != "find" && !(form.get("action") == "file" && form.given("hours").is_some()) {
        return Ok(form);
    }
    form.set("action", "find");
    let (input, hours) = (read(visit, Kind::Reservation, &form), Typed::of(form.get("hours")));
    let (after, editing) = (input.starts_at.as_deref(), form.get("editing").parse().ok().map(RequestId));
    match requests::earliest(&visit.app, &visit.actor, &input, (&hours, after), editing).await {
        Ok(slot) => form.set("take", serde_json::json!(slot)),
        Err(error) => return form.refused(node_fields::at_form_fields(error)),
    }
    fields::take_alternative(&mut form, visit.actor.zone);
    form.remove("hours");
    form.set("found", true);
    Ok(form)
}

/// What the pressed button asks for, or `None` if it only changes the form.
fn filing(visit: &Visit, form: &mut Form) -> Option<Filing> {
    if fields::take_alternative(form, visit.actor.zone) {
        return None;
    }
    let has_changed =
        |name: &str| form.has(&format!("shown_{name}")) && form.get(name) != form.get(&format!("shown_{name}"));
    let stale: &[&str] = match (has_changed("allocation"), has_changed("share")) {
        (true, _) if [form.get("allocation"), form.get("shown_allocation")].contains(&"new") => {
            &["share", "starts_at", "add_members"]
        }
        (true, _) => &["starts_at"],
        (_, true) => &["users", "jobs", "owner", "scope"],
        _ if !form.problems.is_empty() => return None,
        _ => return if form.has("action") { form.choice("action") } else { Some(Filing::File) },
    };
    stale.iter().for_each(|name| form.remove(name));
    None
}

async fn file(visit: Visit, Path(kind): Path<Kind>, mut form: Form) -> Reply {
    form = find_slot(&visit, form).await?;
    let Some(filing) = filing(&visit, &mut form) else { return show(visit, kind, None, form).await };
    let input = read(&visit, kind, &form);
    // A double click repeats both parts. Going back and asking for something else does not.
    let key = form.given("key").map(|key| format!("{key:.64} {} {}", form.get("action"), hex::encode(input.digest())));
    match requests::file(&visit.app, &visit.actor, input, filing, key.as_deref()).await {
        Ok(request) => filed(&request),
        Err(error) => show(visit, kind, None, form.refused(node_fields::at_form_fields(error))?).await,
    }
}

pub fn filed(request: &Request) -> Reply {
    let done = match request.state.is_open() {
        true if request.is_amending() => "amended",
        true => "filed",
        false => "saved",
    };
    go(format!("/requests/{}?done={done}", request.id))
}

fn form_of(visit: &Visit, request: &Request, terms: Option<&Terms>) -> Form {
    let mut input = request.to_input(terms, visit.actor.zone);
    let without_owner = input.users.as_ref().is_some_and(|users| !users.contains(&request.owner.login.to_string()));
    input.users.iter_mut().for_each(|users| users.retain(|user| *user != *request.owner.login));
    let mut form = fields::fill(&input, visit.actor.zone);
    form.set_default("without_owner", without_owner.then_some(true));
    form
}

/// A link can have it take an alternative.
async fn edit_form(visit: Visit, Path(id): Path<RequestId>, query: Form) -> Reply {
    let view = requests::view(&visit.app, &visit.actor, id).await?;
    if !view.can.edit {
        return go(format!("/requests/{id}"));
    }
    let mut form = form_of(&visit, &view.request, view.request.editable_terms().as_ref()).or(query.only(&["take"]));
    fields::take_alternative(&mut form, visit.actor.zone);
    form.set("revision", view.request.revision);
    show(visit, view.request.kind, Some(&view.request), form).await
}

/// A new form with all that an earlier request had, but for its times and job ids. Acknowledgements are made afresh.
async fn ask_again(visit: Visit, Path(id): Path<RequestId>, query: Form) -> Reply {
    let old = requests::get(&visit.app, &visit.actor, id).await?;
    let mut form = form_of(&visit, &old, old.asked.as_ref());
    let dated = ["starts_at", "ends_at", "jobs", "repeat", "repeat_until", "skip", "moves"];
    form.retain(|name| !dated.contains(&name.split('.').next().unwrap_or(name)));
    form = form.or(query.only(&["take"]));
    fields::take_alternative(&mut form, visit.actor.zone);
    let acknowledged =
        old.answers.iter().filter(|answer| answer.question.answer_type == crate::policy::AnswerType::Acknowledgement);
    acknowledged.for_each(|answer| form.remove(&answer.question.field()));
    if !visit.actor.manages(old.share.group_id) {
        form.remove("owner");
    }
    show(visit, old.kind, None, form).await
}

async fn edit(visit: Visit, Path(id): Path<RequestId>, mut form: Form) -> Reply {
    let old = requests::get(&visit.app, &visit.actor, id).await?;
    form = find_slot(&visit, form).await?;
    let Some(filing) = filing(&visit, &mut form) else { return show(visit, old.kind, Some(&old), form).await };
    let (input, revision) = (read(&visit, old.kind, &form), form.get("revision").parse().unwrap_or(0));
    match requests::edit(&visit.app, &visit.actor, id, revision, filing, |_| Ok(input)).await {
        Ok(request) => filed(&request),
        Err(error) => {
            // They have now been told what changed, so sending it again goes through.
            if matches!(error, Error::Conflict(_)) {
                form.set("revision", old.revision);
            }
            show(visit, old.kind, Some(&old), form.refused(node_fields::at_form_fields(error))?).await
        }
    }
}
