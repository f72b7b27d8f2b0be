//! The roles that directory groups give. Berth takes back only what a mapping gave, and lowers no role that an admin set.

use std::collections::BTreeMap;

use crate::access::{Actor, GroupRole, SiteRole};
use crate::app::App;
use crate::config::Mapping;
use crate::error::{Error, Result};
use crate::people::groups;
use crate::people::users::{self, User, UserInput};

const SITE_ROLES: [SiteRole; 3] = [SiteRole::User, SiteRole::Auditor, SiteRole::Admin];
const GROUP_ROLES: [GroupRole; 3] = [GroupRole::Member, GroupRole::ItAdmin, GroupRole::Supervisor];

/// The role to have, if it is not `present`. `order` goes from the least to the most.
fn next<R: Copy + PartialEq>(order: &[R], present: Option<R>, before: &[R], now: &[R]) -> Option<Option<R>> {
    let rank = |role: Option<R>| order.iter().position(|own| Some(*own) == role);
    let [before, now] = [before, now].map(|roles| roles.iter().copied().max_by_key(|role| rank(Some(*role))));
    (now != present && (present == before || rank(now) > rank(present))).then_some(now)
}

/// `before` are the mappings that have given them a role, and `now` those that apply. Gives the next `before`.
pub async fn follow(app: &App, user: &User, before: Vec<Mapping>, now: Vec<Mapping>) -> Result<Vec<Mapping>> {
    let (console, mut is_done) = (&Actor::console(app.zone()), true);
    let site_roles = |mappings: &[Mapping]| {
        mappings.iter().filter_map(|one| one.site_role).chain([SiteRole::User]).collect::<Vec<_>>()
    };
    if let Some(Some(site_role)) = next(&SITE_ROLES, Some(user.site_role), &site_roles(&before), &site_roles(&now)) {
        is_done &= tolerate(
            user,
            users::update(app, console, &user.login, |old| Ok(UserInput { site_role, ..old })).await.map(drop),
        )?;
    }

    let present = sqlx::query!(
        "SELECT g.folded, m.role FROM group_members m JOIN groups g ON g.id = m.group_id WHERE m.user_id = $1",
        user.id.0
    );
    let present: BTreeMap<String, GroupRole> =
        present.fetch_all(&app.db).await?.into_iter().map(|row| (row.folded, row.role)).collect();
    let group_of = |one: &Mapping| one.group.as_ref().map(|group| group.to_lowercase());
    for group in before.iter().chain(&now).filter_map(group_of).collect::<std::collections::BTreeSet<_>>() {
        let roles = |mappings: &[Mapping]| {
            mappings.iter().filter(|one| group_of(one).as_ref() == Some(&group)).map(|one| one.role).collect::<Vec<_>>()
        };
        if let Some(role) = next(&GROUP_ROLES, present.get(&group).copied(), &roles(&before), &roles(&now)) {
            is_done &= tolerate(user, groups::set_role(app, console, &group, &user.login, role).await)?;
        }
    }
    // What could not be taken back is tried again at their next sign-in.
    let left: Vec<Mapping> = before.into_iter().filter(|old| !is_done && !now.contains(old)).collect();
    Ok([now, left].concat())
}

/// A mapping to a group that is not there, or one that would leave no admin, must not lock anyone out.
fn tolerate(user: &User, outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error @ (Error::NotFound | Error::Invalid(_))) => {
            tracing::warn!(login = &*user.login, "cannot follow a directory group: {error}");
            Ok(false)
        }
        outcome => outcome.map(|()| true),
    }
}
