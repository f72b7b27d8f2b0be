//! Groups and their members.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::field::Choice;
use super::form::Form;
use super::frame::{Reply, go};
use super::parts::{Confirm, Pager, Times, encode};
use super::session::{Visit, for_admins};
use super::shares::ShareCards;
use crate::access::{Actor, GroupRole};
use crate::app::App;
use crate::people::groups::{self, Group, GroupMember, GroupSummary};
use crate::shares::{self, Selection, Share};
use crate::values::Listing;

pub fn routes() -> Router<App> {
    for_admins(Router::new().route("/groups/{name}/remove", get(confirm_removal).post(remove)))
        .route("/groups", get(list).post(create))
        .route("/groups/{name}", get(show).post(rename))
        .route("/groups/{name}/members", post(set_role))
        .route("/groups/{name}/members/{login}/remove", get(confirm_leaving).post(remove_member))
}

fn address(name: &str) -> String {
    format!("/groups/{}", encode(name))
}

#[derive(Template)]
#[template(path = "people/groups.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    groups: Listing<GroupSummary>,
}

async fn list(Visit { app, actor }: Visit, form: Form) -> Reply {
    let groups = groups::list(&app, &actor, form.get("q"), form.get("cursor")).await?;
    form.page("Groups", List { actor: &actor, form: &form, groups })
}

async fn create(visit: Visit, form: Form) -> Reply {
    match groups::create(&visit.app, &visit.actor, form.get("name")).await {
        Ok(name) => go(address(&name) + "?done=saved"),
        Err(error) => list(visit, form.refused(error)?).await,
    }
}

#[derive(Template)]
#[template(path = "people/group.html")]
struct Show<'a> {
    actor: &'a Actor,
    form: &'a Form,
    address: String,
    times: Times,
    manages: bool,
    group: Group,
    members: Vec<GroupMember>,
    shares: Vec<Share>,
    roles: [Choice; 3],
}

async fn show(Visit { app, actor }: Visit, Path(name): Path<String>, mut form: Form) -> Reply {
    let (group, members) = groups::view(&app, &actor, &name).await?;
    let shares = shares::list(&app, &actor, Selection::Group(group.id)).await?.items;
    form.set_default("name", Some(&group.name));
    let roles =
        [GroupRole::Member, GroupRole::Supervisor, GroupRole::ItAdmin].map(|role| Choice::of(role, role.label()));
    let (address, manages) = (address(&group.name), actor.manages(group.id));
    form.page(
        group.name.clone(),
        Show {
            actor: &actor,
            form: &form,
            times: Times { zone: actor.zone, now: app.now() },
            address,
            manages,
            group,
            members,
            shares,
            roles,
        },
    )
}

async fn rename(visit: Visit, old: Path<String>, form: Form) -> Reply {
    match groups::rename(&visit.app, &visit.actor, &old, form.get("name")).await {
        Ok(name) => go(address(&name) + "?done=saved"),
        Err(error) => show(visit, old, form.refused(error)?).await,
    }
}

async fn confirm_removal(Visit { app, actor }: Visit, Path(name): Path<String>, form: Form) -> Reply {
    let (group, _) = groups::view(&app, &actor, &name).await?;
    let (question, back) = (&format!("Remove {}?", group.name), &address(&name));
    Confirm {
        question,
        consequence: "Its members keep their accounts.",
        button: "Remove the group",
        back,
        ..Confirm::of(&form)
    }
    .page()
}

async fn remove(visit: Visit, name: Path<String>, form: Form) -> Reply {
    match groups::remove(&visit.app, &visit.actor, &name).await {
        Ok(()) => go("/groups?done=removed"),
        Err(error) => confirm_removal(visit, name, form.refused(error)?).await,
    }
}

async fn set_role(visit: Visit, name: Path<String>, form: Form) -> Reply {
    let role = form.choice("role").unwrap_or_default();
    match groups::set_role(&visit.app, &visit.actor, &name, form.get("login"), Some(role)).await {
        Ok(()) => go(address(&name) + "?done=saved"),
        Err(error) => show(visit, name, form.refused(error)?).await,
    }
}

async fn confirm_leaving(
    Visit { app, actor }: Visit,
    Path((name, login)): Path<(String, String)>,
    form: Form,
) -> Reply {
    let (group, member) = groups::member_to_change(&app, &actor, &name, &login).await?;
    let consequence = "They leave its shares too, and the grants that they own there end. Their running jobs carry on.";
    let (question, back) = (&format!("Take {} out of {}?", member.name, group.name), &address(&name));
    Confirm { question, consequence, button: "Take them out", back, ..Confirm::of(&form) }.page()
}

async fn remove_member(visit: Visit, path: Path<(String, String)>, form: Form) -> Reply {
    let (name, login) = &*path;
    match groups::set_role(&visit.app, &visit.actor, name, login, None).await {
        Ok(()) => go(address(name) + "?done=removed"),
        Err(error) => confirm_leaving(visit, path, form.refused(error)?).await,
    }
}
