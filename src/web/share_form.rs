//! An admin makes, edits or removes a share.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use itertools::Itertools;

use super::field::Choice;
use super::form::Form;
use super::frame::{Reply, go};
use super::parts::{Confirm, Lines, encode};
use super::session::Visit;
use crate::app::App;
use crate::shares::{self, Effect, ShareInput};
use crate::values::{AmountSet, Name, Resource, Typed};

pub fn routes() -> Router<App> {
    Router::new()
        .route(
            "/admin/shares/new",
            get(async |visit, form| show(visit, None, form, None).await)
                .post(async |visit, form| save(visit, None, form).await),
        )
        .route(
            "/shares/{name}/edit",
            get(edit).post(async |visit, Path(name): Path<String>, form| save(visit, Some(&name), form).await),
        )
        .route("/shares/{name}/remove", get(confirm_removal).post(remove))
}

#[derive(Template)]
#[template(path = "shares/form.html")]
struct ShareForm<'a> {
    form: &'a Form,
    editing: Option<&'a str>,
    clusters: Vec<Choice>,
    options: shares::FormOptions,
    resources: Vec<Resource>,
    zone: chrono_tz::Tz,
    /// What saving would change in an account that is there already.
    effect: Option<Effect>,
}

impl ShareForm<'_> {
    /// A folded part opens if it has something to show.
    fn opens(&self, names: &str) -> bool {
        self.form.faults(names) || names.split(' ').any(|name| self.form.given(name).is_some())
    }

    fn groups(&self) -> Vec<Choice> {
        [Choice::new("", "Choose…")].into_iter().chain(self.options.groups.iter().map(Choice::plain)).collect()
    }

    fn parents(&self) -> Vec<Choice> {
        let others = self.options.shares.iter().filter(|name| Some(&***name) != self.editing);
        [Choice::new("", "None")].into_iter().chain(others.map(Choice::plain)).collect()
    }
}

async fn show(Visit { app, actor }: Visit, editing: Option<&str>, form: Form, effect: Option<Effect>) -> Reply {
    let options = shares::form_options(&app, &actor).await?;
    // A limit on a card that no node has any more must not vanish with the next save.
    let limited = AmountSet::ALL
        .iter()
        .flat_map(|set| form.amounts(set.field()).gpu_types.into_keys())
        .flat_map(|name| Name::parse(&name));
    let types = options.gpu_types.iter().cloned().chain(limited).sorted().dedup().map(Resource::GpuType);
    let resources = Resource::COMMON.into_iter().chain(types).collect();
    let clusters = Choice::clusters(&app);
    let title = editing.map_or("New share".into(), |name| format!("Edit {name}"));
    form.page(title, ShareForm { form: &form, editing, clusters, options, resources, zone: actor.zone, effect })
}

fn read(form: &Form, zone: chrono_tz::Tz) -> ShareInput {
    ShareInput {
        qos: form.given("qos"),
        fair_share: form.given("fair_share").map(Typed),
        entitlement_checked_on: form.given("entitlement_checked_on"),
        budget: Some(form.budget()),
        starts_at: form.moment("starts_at", zone),
        ends_at: form.moment("ends_at", zone),
        members_from_scheduler: form.has("members_from_scheduler"),
        name: form.given("name"),
        cluster: form.given("cluster"),
        group: form.given("group"),
        account: form.given("account"),
        members: form.list("members"),
        parent: form.given("parent"),
        priority_factor: form.given("priority_factor").map(Typed),
        entitlement: Some(form.amounts("entitlement")),
        ceiling: Some(form.amounts("ceiling")),
        per_member: Some(form.amounts("per_member")),
        open_to_managers: form.has("open_to_managers"),
    }
}

async fn save(visit: Visit, editing: Option<&str>, mut form: Form) -> Reply {
    let (Visit { app, actor }, input) = (&visit, read(&form, visit.actor.zone));
    let saved = match shares::preview(app, actor, editing, input.clone()).await {
        // Taking over what is there needs a second click, on the very changes that were shown.
        Ok(effect) if effect.takes_over && form.get("seen") != effect.fingerprint() => {
            form.set("seen", effect.fingerprint());
            return show(visit, editing, form, Some(effect)).await;
        }
        Ok(_) => match editing {
            Some(name) => {
                shares::update(app, actor, name, |old| Ok(ShareInput { members: old.members, ..input })).await
            }
            None => shares::create(app, actor, input).await,
        },
        Err(error) => Err(error),
    };
    match saved {
        Ok(name) => go(format!("/shares/{name}?done=saved")),
        Err(error) => show(visit, editing, form.refused(error)?, None).await,
    }
}

async fn edit(visit: Visit, Path(name): Path<String>) -> Reply {
    let share = shares::view(&visit.app, &visit.actor, &name).await?.share;
    let mut form = Form::of(share.to_input(&[]));
    form.split_times(visit.actor.zone);
    show(visit, Some(&share.name), form, None).await
}

async fn confirm_removal(Visit { app, actor }: Visit, Path(name): Path<String>, form: Form) -> Reply {
    let share = shares::view(&app, &actor, &name).await?.share;
    let consequence = "Berth forgets the share. Its account and limits stay on the scheduler as they are.";
    let (question, back) = (&format!("Remove {}?", share.name), &format!("/shares/{}", encode(&name)));
    Confirm { question, consequence, button: "Remove the share", back, ..Confirm::of(&form) }.page()
}

async fn remove(visit: Visit, name: Path<String>, form: Form) -> Reply {
    match shares::remove(&visit.app, &visit.actor, &name).await {
        Ok(()) => go("/shares?done=removed"),
        Err(error) => confirm_removal(visit, name, form.refused(error)?).await,
    }
}
