//! What a request form can offer, so that it asks only what Berth cannot know.

use super::{check, filing};
use crate::access::Actor;
use crate::app::App;
use crate::capacity::{self, Partition};
use crate::error::Result;
use crate::grants::chain::{Chain, Whose};
use crate::jobs;
use crate::scheduler::Job;
use crate::values::{Amounts, Kind, MOST_CHOICES, Name};

pub struct Person {
    pub login: Name,
    pub name: String,
}

#[derive(Default)]
pub struct FormOptions {
    /// The shares that the caller is in or helps to run, the likeliest first. An admin's are cut short after [`MOST_CHOICES`].
    pub shares: Vec<Name>,
    /// The one that the rest is for: the one named, or else the first. Among very many, none is taken for granted.
    pub share: Option<Name>,
    pub cluster: Option<Name>,
    pub members: Vec<Person>,
    pub may_choose_owner: bool,
    pub partitions: Vec<Partition>,
    pub waiting_jobs: Vec<Job>,
    pub levels: Vec<Name>,
    /// The standing limits.
    pub ceiling: Amounts,
    pub per_member: Amounts,
}

pub async fn form_options(
    app: &App,
    actor: &Actor,
    kind: Kind,
    share: Option<&str>,
    owner: Option<&str>,
) -> Result<FormOptions> {
    actor.require_write()?;
    filing::refresh_snapshot(app, Some(kind), false).await;
    let db = &mut *app.db.acquire().await?;
    let managed: Vec<i64> =
        actor.groups.iter().filter(|(group, _)| actor.manages(*group)).map(|(group, _)| group.0).collect();
    let shares = sqlx::query_scalar!(
        r#"SELECT name AS "name!: Name" FROM (SELECT * FROM shares WHERE id = ANY(ARRAY(
               (SELECT id FROM shares WHERE $2 ORDER BY name LIMIT $6) UNION SELECT id FROM shares WHERE group_id = ANY($4)))) s
           LEFT JOIN share_members m ON m.share_id = s.id AND m.user_id = $1
           WHERE $2 OR m.user_id IS NOT NULL OR s.group_id = ANY($3) OR $5 ORDER BY $7 AND ceiling = '{}' AND per_member = '{}', m.user_id IS NULL, parent_id IS NULL, name"#,
        actor.id.0,
        actor.is_admin(),
        &managed,
        &actor.group_ids(),
        kind == Kind::Allocation,
        MOST_CHOICES + 1,
        kind == Kind::Exception,
    );
    let mut options = FormOptions { shares: shares.fetch_all(&mut *db).await?, ..FormOptions::default() };
    let usual = options.shares.first().filter(|_| options.shares.len() <= MOST_CHOICES as usize).map(|name| &**name);
    let Some(share) = check::find_share(db, actor, share.or(usual).unwrap_or_default()).await? else {
        return Ok(options);
    };

    let members = sqlx::query!(
        "SELECT u.login, u.cluster_login, u.name FROM share_members m JOIN users u ON u.id = m.user_id
         WHERE m.share_id = $1 AND u.active ORDER BY u.name",
        share.id as _,
    );
    let members = members.fetch_all(&mut *db).await?;
    options.may_choose_owner = actor.manages(share.group_id) && kind != Kind::Allocation;
    let owner = owner.filter(|_| options.may_choose_owner).unwrap_or(&actor.login);
    let owner = members.iter().find(|member| *member.login == *owner).map(|member| &member.cluster_login);
    options.cluster = Some(share.cluster.clone());
    let root = Name::root();
    match (kind, owner) {
        (Kind::Reservation, _) => {
            let settings = &app.require_cluster(&share.cluster)?.settings;
            options.partitions = capacity::partitions(db, app, &share.cluster).await?;
            options.partitions.retain(|partition| partition.reservable > 0 && settings.is_reservable(&partition.name));
        }
        (Kind::Boost, Some(owner)) => {
            let waiting =
                jobs::waiting(db, &share.cluster, &share.carrier.account, owner).await?.into_iter().map(|(job, _)| job);
            options.waiting_jobs = itertools::Itertools::unique_by(waiting, |job| job.array).take(MOST_JOBS).collect()
        }
        (Kind::Boost, None) | (Kind::Allocation, _) => {}
        (Kind::Exception, _) => {
            let whose =
                Whose { cluster: &share.cluster, carrier: &share.carrier, login: owner.unwrap_or(&root), except: None };
            let mut chain = Chain::load(db, whose, app.now()).await?;
            (options.ceiling, options.per_member) = (chain.ceilings.swap_remove(0).standing, chain.member.standing);
        }
    }
    options.levels = check::level_names(app, &share.cluster).unwrap_or_default();
    options.members = members.into_iter().map(|member| Person { login: member.login, name: member.name }).collect();
    options.share = Some(share.name);
    Ok(options)
}

/// More can be named by their ids.
const MOST_JOBS: usize = 200;
