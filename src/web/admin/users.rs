//! Inviting and changing users.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::{get, post};

use super::Tabs;
use crate::access::{Actor, SiteRole};
use crate::app::App;
use crate::people::links;
use crate::people::users::{self, User, UserInput};
use crate::values::Listing;
use crate::web::field::Choice;
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::{Pager, encode};
use crate::web::session::{Visit, for_admins};

pub fn routes() -> Router<App> {
    let forms = Router::new()
        .route("/admin/invite", get(async |visit, form| show(visit, None, form).await).post(create))
        .route("/admin/users/{login}", get(edit).post(update))
        .route("/admin/users/{login}/invite", post(invite_again))
        .route("/admin/users/{login}/unlink", post(unlink));
    for_admins(forms).route("/admin/users", get(list))
}

#[derive(Template)]
#[template(path = "admin/users.html")]
struct List<'a> {
    actor: &'a Actor,
    form: &'a Form,
    users: Listing<User>,
}

async fn list(Visit { app, actor }: Visit, form: Form) -> Reply {
    let users = users::list(&app, &actor, form.get("q"), form.get("cursor")).await?;
    form.page("Users", List { actor: &actor, form: &form, users })
}

#[derive(Template)]
#[template(path = "admin/user.html")]
struct UserForm<'a> {
    form: &'a Form,
    editing: Option<&'a str>,
    roles: [Choice; 3],
    sends_mail: bool,
    has_passwords: bool,
    is_linked: bool,
}

async fn show(Visit { app, actor }: Visit, editing: Option<&str>, mut form: Form) -> Reply {
    form.set_default("site_role", Some("user"));
    let is_linked = match editing {
        Some(login) => users::get(&app, &actor, login).await?.is_linked,
        None => false,
    };
    let has_passwords = app.config.sign_in.local_passwords && !is_linked;
    let roles = [
        (SiteRole::User, "Asks for things in their own shares"),
        (SiteRole::Auditor, "Reads everything and changes nothing"),
        (SiteRole::Admin, "Decides on requests, and manages users, shares and clusters"),
    ];
    let roles = roles.map(|(role, hint)| Choice::of(role, role.label()).hint(hint));
    form.page(
        editing.unwrap_or("Invite someone"),
        UserForm { form: &form, editing, roles, has_passwords, is_linked, sends_mail: app.config.mail.is_some() },
    )
}

fn read(form: &Form, login: Option<String>, active: bool) -> UserInput {
    let site_role = form.choice("site_role").unwrap_or_default();
    UserInput {
        login,
        email: form.given("email"),
        name: form.given("name"),
        cluster_login: form.given("cluster_login"),
        site_role,
        active,
    }
}

async fn create(visit: Visit, form: Form) -> Reply {
    match users::create(&visit.app, &visit.actor, read(&form, form.given("login"), true), None).await {
        Ok((_, link)) => go(format!("/admin/users?done={}", if link.is_some() { "invited" } else { "saved" })),
        Err(error) => show(visit, None, form.refused(error)?).await,
    }
}

async fn edit(visit: Visit, Path(login): Path<String>) -> Reply {
    let user = users::get(&visit.app, &visit.actor, &login).await?;
    show(visit, Some(&user.login), Form::of(user.to_input())).await
}

async fn update(visit: Visit, Path(login): Path<String>, form: Form) -> Reply {
    match users::update(&visit.app, &visit.actor, &login, |old| Ok(read(&form, old.login, form.has("active")))).await {
        Ok(user) => go(format!("/admin/users/{}?done=saved", user.login)),
        Err(error) => show(visit, Some(&login), form.refused(error)?).await,
    }
}

async fn invite_again(Visit { app, actor }: Visit, Path(login): Path<String>) -> Reply {
    links::invite_again(&app, &actor, &login).await?;
    go(format!("/admin/users/{}?done=invited", encode(&login)))
}

async fn unlink(Visit { app, actor }: Visit, Path(login): Path<String>) -> Reply {
    crate::people::directory::unlink(&app, &actor, &login).await?;
    go(format!("/admin/users/{}?done=saved", encode(&login)))
}
