//! Reading shares.

use sqlx::PgConnection;
use sqlx::types::Json;

use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::grants::chain::{Chain, Limits, Whose};
use crate::grants::control::{self, Difference};
use crate::scheduler::AccountLimits;
use crate::values::{
    AmountSet, Amounts, Budget, Carrier, GroupId, Hours, Listing, MOST_CHOICES, Name, PAGE_SIZE, ShareId, Time, UserId,
};

pub struct Share {
    pub id: ShareId,
    pub name: Name,
    pub cluster: Name,
    pub group_id: GroupId,
    pub group: String,
    pub account: Name,
    pub qos: Option<Name>,
    pub parent: Option<Name>,
    pub fair_share: Option<i64>,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub budget: Json<Budget>,
    pub spent: Option<Json<Hours>>,
    pub entitlement_checked_on: Option<chrono::NaiveDate>,
    pub members_from_scheduler: bool,
    pub priority_factor: Option<f64>,
    pub entitlement: Json<Amounts>,
    pub ceiling: Json<Amounts>,
    pub per_member: Json<Amounts>,
    /// Whether the group's supervisors and IT admins may add people to it.
    pub open_to_managers: bool,
    pub member_count: i64,
    /// What the scheduler last showed, if it has the account.
    pub seen: Option<Json<AccountLimits>>,
    pub used: Option<Json<Amounts>>,
}

impl Share {
    pub fn carrier(&self) -> Carrier {
        Carrier { account: self.account.clone(), qos: self.qos.clone() }
    }

    pub fn amounts(&self, set: AmountSet) -> &Amounts {
        match set {
            AmountSet::Entitlement => &self.entitlement,
            AmountSet::Ceiling => &self.ceiling,
            AmountSet::PerMember => &self.per_member,
        }
    }

    pub fn percent_spent(&self) -> u64 {
        self.spent.map_or(0, |spent| self.budget.percent_spent(*spent))
    }
}

pub struct Member {
    pub id: UserId,
    pub login: Name,
    pub name: String,
}

pub enum Selection<'a> {
    /// All that the caller may see, with a name or group that holds `search`, after the name `cursor`.
    All {
        search: &'a str,
        cursor: &'a str,
    },
    /// Those that the caller is in or helps to run.
    Mine,
    Group(GroupId),
}

/// By name.
pub async fn list(app: &App, actor: &Actor, selection: Selection<'_>) -> Result<Listing<Share>> {
    let (db, is_paged) = (&mut *app.db.acquire().await?, matches!(selection, Selection::All { .. }));
    let names = match selection {
        Selection::All { search, cursor } => {
            let names = sqlx::query_scalar!(
                r#"WITH found AS NOT MATERIALIZED (
                       SELECT name, group_id FROM shares s WHERE name > $3 AND strpos(name || ' ' || (SELECT folded FROM groups WHERE id = s.group_id), $4) > 0)
                   (SELECT name AS "name!: Name" FROM found WHERE $1 ORDER BY name LIMIT $5)
                   UNION ALL SELECT name FROM found WHERE NOT $1 AND group_id = ANY($2) ORDER BY 1 LIMIT $5"#,
                actor.reads_all(),
                &actor.group_ids(),
                cursor,
                search.trim().to_lowercase(),
                PAGE_SIZE + 1,
            );
            names.fetch_all(&mut *db).await?
        }
        Selection::Mine => {
            let names = sqlx::query_scalar!(
                "SELECT s.name FROM group_members g JOIN shares s USING (group_id) WHERE g.user_id = $1
                   AND (g.role <> 'member' OR EXISTS (SELECT FROM share_members WHERE share_id = s.id AND user_id = $1))",
                actor.id.0,
            );
            names.fetch_all(&mut *db).await?
        }
        Selection::Group(group) => {
            let names =
                sqlx::query_scalar!("SELECT name FROM shares WHERE group_id = $1 AND $2", group.0, actor.sees(group));
            names.fetch_all(&mut *db).await?
        }
    };
    let names: Vec<&str> = names.iter().map(|name| &**name).collect();
    let shares = load(db, &names).await?;
    Ok(if is_paged { Listing::new(shares, |share| share.name.to_string()) } else { Listing::whole(shares) })
}

async fn load(db: &mut PgConnection, names: &[&str]) -> Result<Vec<Share>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_as!(
        Share,
        r#"SELECT s.id, s.name, s.cluster, s.group_id, g.name AS group, s.account, p.name AS "parent?", s.priority_factor,
                  s.entitlement, s.ceiling, s.per_member, s.open_to_managers, s.qos, s.fair_share, s.starts_at, s.ends_at,
                  s.budget, b.spent AS "spent?", s.entitlement_checked_on, s.members_from_scheduler, a.limits AS "seen?", u.used AS "used?",
                  (SELECT count(*) FROM share_members WHERE share_id = s.id) AS "member_count!"
           FROM shares s JOIN groups g ON g.id = s.group_id LEFT JOIN shares p ON p.id = s.parent_id
           LEFT JOIN seen_carriers a ON (a.cluster, a.carrier) = (s.cluster, s.carrier)
           LEFT JOIN seen_usage u ON (u.cluster, u.carrier) = (s.cluster, s.carrier) LEFT JOIN budget_use b ON b.share_id = s.id
           WHERE s.name = ANY($1) ORDER BY s.name"#,
        names as _,
    )
    .fetch_all(db)
    .await?)
}

pub(super) async fn find(db: &mut PgConnection, actor: &Actor, name: &str) -> Result<Share> {
    load(db, &[&name.to_lowercase()]).await?.pop().filter(|share| actor.sees(share.group_id)).ok_or(Error::NotFound)
}

pub(super) async fn members(db: &mut PgConnection, share: ShareId) -> Result<Vec<Member>> {
    let members = sqlx::query_as!(
        Member,
        "SELECT u.id, u.login, u.name FROM share_members m JOIN users u ON u.id = m.user_id WHERE m.share_id = $1 ORDER BY u.login",
        share.0,
    );
    Ok(members.fetch_all(db).await?)
}

pub struct ShareView {
    pub share: Share,
    pub members: Vec<Member>,
    pub children: Vec<Name>,
    /// Its ceiling, with the exceptions to come.
    pub limits: Limits,
    /// Where the scheduler is not as the share says.
    pub differences: Vec<Difference>,
    pub submit_line: Option<String>,
    pub is_unix_group: bool,
    /// A share or account further up that takes no jobs, and so stops this one's.
    pub closed_above: Option<String>,
}

pub async fn view(app: &App, actor: &Actor, name: &str) -> Result<ShareView> {
    let db = &mut *app.db.acquire().await?;
    let share = find(db, actor, name).await?;
    let children = sqlx::query_scalar!(
        "SELECT name FROM shares WHERE parent_id = $1 AND ($2 OR group_id = ANY($3)) ORDER BY name",
        share.id.0,
        actor.reads_all(),
        &actor.group_ids(),
    );
    let whose = Whose { cluster: &share.cluster, carrier: &share.carrier(), login: &Name::root(), except: None };
    let mut ceilings = Chain::load(db, whose, app.now()).await?.ceilings;
    let closed_above = ceilings[1..].iter().find(|above| above.in_force.get(&crate::values::Resource::Jobs) == Some(0));
    Ok(ShareView {
        closed_above: closed_above.map(|above| above.name.clone()),
        members: members(db, share.id).await?,
        children: children.fetch_all(&mut *db).await?,
        limits: ceilings.swap_remove(0),
        differences: control::differences_in(db, app, &share.cluster, &share.account).await?,
        submit_line: app
            .cluster(&share.cluster)
            .and_then(|cluster| cluster.scheduler.submit_line(&share.account, None)),
        is_unix_group: !app.abilities(&share.cluster).keeps_accounts,
        share,
    })
}

pub async fn exist(app: &App) -> Result<bool> {
    Ok(sqlx::query!("SELECT FROM shares LIMIT 1").fetch_optional(&app.db).await?.is_some())
}

/// What the form for a share can offer. An admin's lists are cut short after [`MOST_CHOICES`].
pub struct FormOptions {
    pub groups: Vec<String>,
    pub shares: Vec<Name>,
    /// Those that any cluster's nodes have.
    pub gpu_types: Vec<Name>,
}

pub async fn form_options(app: &App, actor: &Actor) -> Result<FormOptions> {
    let options = sqlx::query_as!(
        FormOptions,
        r#"SELECT CASE WHEN $1 THEN ARRAY(SELECT name FROM groups ORDER BY folded LIMIT $3)
                       ELSE ARRAY(SELECT name FROM groups WHERE id = ANY($2) ORDER BY folded) END AS "groups!",
                  CASE WHEN $1 THEN ARRAY(SELECT name FROM shares WHERE qos IS NULL ORDER BY name LIMIT $3)
                       ELSE ARRAY(SELECT name FROM shares WHERE qos IS NULL AND group_id = ANY($2) ORDER BY name) END AS "shares!: Vec<Name>",
                  ARRAY(SELECT DISTINCT split_part(key, 'gpu_types.', 2) FROM nodes, jsonb_object_keys(hardware) key
                        WHERE starts_with(key, 'gpu_types.') ORDER BY 1) AS "gpu_types!: Vec<Name>""#,
        actor.reads_all(),
        &actor.group_ids(),
        // The form leaves out the share that it is for.
        MOST_CHOICES + 2,
    );
    Ok(options.fetch_one(&app.db).await?)
}
