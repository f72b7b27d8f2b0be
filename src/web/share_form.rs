//! An admin makes, edits or removes a share.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use itertools::Itertools;

use super::field::Choice;
use super::form::Form;
use super::frame::{Reply, go};
use super::parts::{Confirm, encode};
use super::session::Visit;
use crate::app::App;
use crate::shares::{self, ShareInput};
use crate::values::{Name, Resource, Typed};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/admin/shares/new", get(async |visit, form| show(visit, None, form).await).post(create))
        .route("/shares/{name}/edit", get(edit).post(update))
        .route("/shares/{name}/remove", get(confirm_removal).post(remove))
}

const AMOUNTS: [(&str, &str, &str); 3] = [
    ("entitlement", "Entitlement", "The average that the group can expect over time. It is shown, and limits nothing."),
    ("ceiling", "Ceiling", "The most that all members, and the shares nested in this one, can use together."),
    ("per_member", "Per member", "The most that each member can use."),
];

#[derive(Template)]
#[template(path = "shares/form.html")]
struct ShareForm<'a> {
    form: &'a Form,
    editing: Option<&'a str>,
    clusters: Vec<Choice>,
    options: shares::FormOptions,
    resources: Vec<Resource>,
}

impl ShareForm<'_> {
    fn groups(&self) -> Vec<Choice> {
        [Choice::new("", "Choose…")].into_iter().chain(self.options.groups.iter().map(Choice::plain)).collect()
    }

    fn parents(&self) -> Vec<Choice> {
        let others = self.options.shares.iter().filter(|name| Some(&***name) != self.editing);
        [Choice::new("", "None")].into_iter().chain(others.map(Choice::plain)).collect()
    }
}

async fn show(Visit { app, actor }: Visit, editing: Option<&str>, form: Form) -> Reply {
    let options = shares::form_options(&app, &actor).await?;
    // A limit on a card that no node has any more must not vanish with the next save.
    let limited = AMOUNTS
        .iter()
        .flat_map(|(name, ..)| form.amounts(name).gpu_types.into_keys())
        .flat_map(|name| Name::parse(&name));
    let types = options.gpu_types.iter().cloned().chain(limited).sorted().dedup().map(Resource::GpuType);
    let resources = Resource::COMMON.into_iter().chain(types).collect();
    let clusters = app.clusters.iter().map(|cluster| Choice::plain(cluster.name())).collect();
    let title = editing.map_or("New share".into(), |name| format!("Edit {name}"));
    form.page(title, ShareForm { form: &form, editing, clusters, options, resources })
}

fn read(form: &Form, members: Vec<String>) -> ShareInput {
    ShareInput {
        name: form.given("name"),
        cluster: form.given("cluster"),
        group: form.given("group"),
        account: form.given("account"),
        members,
        parent: form.given("parent"),
        priority_factor: form.given("priority_factor").map(Typed),
        entitlement: Some(form.amounts("entitlement")),
        ceiling: Some(form.amounts("ceiling")),
        per_member: Some(form.amounts("per_member")),
        open_to_managers: form.has("open_to_managers"),
    }
}

async fn create(visit: Visit, form: Form) -> Reply {
    match shares::create(&visit.app, &visit.actor, read(&form, form.list("members"))).await {
        Ok(name) => go(format!("/shares/{name}?done=saved")),
        Err(error) => show(visit, None, form.refused(error)?).await,
    }
}

async fn edit(visit: Visit, Path(name): Path<String>) -> Reply {
    let share = shares::view(&visit.app, &visit.actor, &name).await?.share;
    show(visit, Some(&share.name), Form::of(share.to_input(&[]))).await
}

async fn update(visit: Visit, Path(name): Path<String>, form: Form) -> Reply {
    match shares::update(&visit.app, &visit.actor, &name, |old| Ok(read(&form, old.members))).await {
        Ok(name) => go(format!("/shares/{name}?done=saved")),
        Err(error) => show(visit, Some(&name), form.refused(error)?).await,
    }
}

async fn confirm_removal(Visit { app, actor }: Visit, Path(name): Path<String>, form: Form) -> Reply {
    let share = shares::view(&app, &actor, &name).await?.share;
    let consequence = "Berth forgets the share. Its account and limits stay on the scheduler as they are.";
    let (question, back) = (&format!("Remove {}?", share.name), &format!("/shares/{}", encode(&name)));
    Confirm { question, consequence, button: "Remove the share", back, form: &form, with_note: false }.page()
}

async fn remove(visit: Visit, name: Path<String>, form: Form) -> Reply {
    match shares::remove(&visit.app, &visit.actor, &name).await {
        Ok(()) => go("/shares?done=removed"),
        Err(error) => confirm_removal(visit, name, form.refused(error)?).await,
    }
}
