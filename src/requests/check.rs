//! Checking input against the share and the people that it names.

use itertools::Itertools;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::input::Reading;
use super::node_input::Inventory;
use super::request::{OnShare, Owner};
use super::{Request, RequestInput};
use crate::access::Actor;
use crate::app::App;
use crate::capacity;
use crate::error::{Error, Result};
use crate::values::text::{self, given, list};
use crate::values::time::START_SLACK;
use crate::values::{Action, Carrier, GroupId, Kind, Name, Problems, Terms, time};

/// What even a draft must have.
pub struct Subject {
    pub kind: Kind,
    pub share: OnShare,
    pub owner: Owner,
    /// The share's members, if the input has a whole new list of them.
    members: Vec<Name>,
}

pub async fn subject(db: &mut PgConnection, app: &App, actor: &Actor, input: &RequestInput) -> Result<Subject> {
    let kind = input
        .kind
        .ok_or_else(|| Error::invalid("kind", "Give the kind: reservation, boost, exception or allocation."))?;
    let name = given(&input.share).or(given(&input.name)).unwrap_or_default();
    let share = match input.action {
        Some(Action::New) if kind == Kind::Allocation => new_share(db, app, actor, input, name).await?,
        _ => find_share(db, actor, name).await?.ok_or_else(|| Error::invalid("share", "Choose one of your shares."))?,
    };
    let agrees =
        |text: &Option<String>, own: &str| given(text).is_none_or(|text| text.to_lowercase() == own.to_lowercase());
    for (field, text, own) in [
        ("name", &input.name, &*share.name),
        ("group", &input.group, &share.group),
        ("cluster", &input.cluster, &share.cluster),
    ] {
        if !agrees(text, own) {
            return Err(Error::invalid(
                field,
                format!("The share's {field} is {own}, and a request cannot change that."),
            ));
        }
    }
    if let Some(parent) = given(&input.parent) {
        let parent = find_share(db, actor, parent)
            .await?
            .ok_or_else(|| Error::invalid("parent", "Choose a share of one of your groups."))?;
        // Nobody of the parent's group would be asked.
        if parent.group_id != share.group_id && !actor.is_admin() {
            return Err(Error::invalid("parent", "Only a site admin can nest a share in another group's."));
        }
    }
    let login = given(&input.owner).unwrap_or(&actor.login).to_lowercase();
    let owner = sqlx::query_as!(Owner, "SELECT id, login, cluster_login, name FROM users WHERE login = $1", login);
    let owner = owner.fetch_optional(&mut *db).await?.ok_or_else(|| not_in_share(&login, &share))?;
    let members = sqlx::query_scalar!(
        "SELECT u.login FROM share_members m JOIN users u ON u.id = m.user_id WHERE m.share_id = $1 ORDER BY 1",
        share.id as _
    );
    let members = if input.members.is_some() { members.fetch_all(db).await? } else { Vec::new() };
    Ok(Subject { kind, share, owner, members })
}

/// For a search, which anyone may make: with no share given it is the caller's first on the cluster, or none at all.
pub async fn subject_of_search(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    input: &RequestInput,
) -> Result<Subject> {
    let mut input = RequestInput { kind: Some(Kind::Reservation), ..input.clone() };
    if given(&input.share).is_none() {
        let cluster =
            given(&input.cluster).and_then(|name| app.cluster(name)).ok_or(Error::NotFound)?.settings.name.clone();
        input.share = capacity::first_share(db, actor, &cluster).await?.map(|name| name.to_string());
        if input.share.is_none() {
            let (name, carrier) = (Name::root(), Carrier { account: Name::root(), qos: None });
            let share = OnShare { id: None, name, cluster, carrier, group_id: GroupId(0), group: String::new() };
            let owner =
                Owner { id: actor.id, login: Name::root(), cluster_login: Name::root(), name: actor.name.clone() };
            return Ok(Subject { kind: Kind::Reservation, share, owner, members: Vec::new() });
        }
    }
    let mut subject = subject(db, app, actor, &input).await?;
    // What the rules allow someone else tells of that person's requests.
    if !actor.manages(subject.share.group_id) {
        subject.owner.id = actor.id;
    }
    Ok(subject)
}

async fn new_share(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    input: &RequestInput,
    name: &str,
) -> Result<OnShare> {
    let mut problems = Problems::default();
    let name = if name.is_empty() {
        Err("Enter a name for the share, like vision-lab.".into())
    } else {
        Name::identifier(name)
    };
    let name = problems.check("share", name);
    let cluster = problems.check("cluster", app.named_or_only_cluster(given(&input.cluster)));
    let group =
        sqlx::query!("SELECT id, name FROM groups WHERE folded = $1", given(&input.group).map(str::to_lowercase));
    let group = group.fetch_optional(db).await?.filter(|group| actor.sees(group.id));
    let group = problems.check(
        "group",
        group.ok_or_else(|| {
            if actor.reads_all() { "Give the whole name of a group." } else { "Choose one of your groups." }.into()
        }),
    );
    let ((name, cluster), group) = problems.finish(name.zip(cluster).zip(group))?;
    let carrier = Carrier { account: name.clone(), qos: None };
    Ok(OnShare {
        id: None,
        name,
        cluster: cluster.settings.name.clone(),
        carrier,
        group_id: group.id,
        group: group.name,
    })
}

pub async fn find_share(db: &mut PgConnection, actor: &Actor, name: &str) -> Result<Option<OnShare>> {
    let share = sqlx::query!(
        "SELECT s.id, s.name, cluster, account, qos, group_id, g.name AS group FROM shares s JOIN groups g ON g.id = group_id WHERE s.name = $1",
        name.to_lowercase()
    );
    Ok(share.fetch_optional(db).await?.filter(|share| actor.sees(share.group_id)).map(|share| {
        let carrier = Carrier { account: share.account, qos: share.qos };
        OnShare {
            id: Some(share.id),
            name: share.name,
            cluster: share.cluster,
            carrier,
            group_id: share.group_id,
            group: share.group,
        }
    }))
}

fn not_in_share(login: &str, share: &OnShare) -> Error {
    let login = text::excerpt(login, 64);
    Error::invalid("owner", format!("{login} is not a member of the share {}. Choose an owner who is.", share.name))
}

/// The cluster's boost levels, lowest first.
pub fn level_names(app: &App, cluster: &str) -> Result<Vec<Name>> {
    let levels = crate::scheduler::levels(&app.require_cluster(cluster)?.settings, None);
    Ok(levels.into_iter().map(|level| level.name).collect())
}

impl Request {
    pub(super) fn subject(&self) -> Subject {
        Subject { kind: self.kind, share: self.share.clone(), owner: self.owner.clone(), members: Vec::new() }
    }
}

impl Subject {
    /// `previous` are the terms that this edits: their start may have passed meanwhile.
    pub async fn read_terms(
        &self,
        db: &mut PgConnection,
        app: &App,
        actor: &Actor,
        (input, previous): (&RequestInput, Option<&Terms>),
        problems: &mut Problems,
    ) -> Result<Option<Terms>> {
        let (levels, now) = (&level_names(app, &self.share.cluster)?, app.now());
        let cluster = &app.require_cluster(&self.share.cluster)?.settings;
        let occupancy =
            if self.kind == Kind::Reservation { Some(capacity::load(db, app, &cluster.name).await?) } else { None };
        let inventory = occupancy.as_deref().map(|occupancy| Inventory { cluster, occupancy });
        let reading = Reading {
            inventory: inventory.as_ref(),
            previous,
            kind: self.kind,
            owner: &self.owner.login,
            members: &self.members,
            levels,
            zone: actor.zone,
            now,
        };
        let terms = input.terms(&reading, problems);
        let today = now.with_timezone(&actor.zone).date_naive().to_string();
        let start = terms.as_ref().and_then(|terms| terms.starts_at);
        let is_under_way = |terms: &Terms| terms.ask.series().is_some_and(|series| series.first().starts_at <= now);
        let is_excused = start == previous.and_then(|terms| terms.starts_at)
            || previous.is_some_and(is_under_way) && terms.as_ref().is_some_and(is_under_way)
            || given(&input.starts_at) == Some(&today);
        if start.is_some_and(|start| start < now - START_SLACK) && !is_excused {
            let now = time::show(now, actor.zone);
            problems.add(
                "starts_at",
                format!("The start has passed: it is now {now}. Leave it empty to start on approval."),
            );
        }
        Ok(terms)
    }

    /// The cluster logins of those named, if they and the owner all belong to the share.
    pub async fn check_people(&self, db: &mut PgConnection, terms: &Terms) -> Result<Vec<Name>> {
        let named = terms.ask.users();
        let found = sqlx::query!(
            r#"SELECT may_own($1, $2, $3) AS "may_own!",
                      coalesce(array_agg(u.login), '{}') AS "logins!: Vec<Name>",
                      coalesce(array_agg(u.cluster_login), '{}') AS "cluster_logins!: Vec<Name>"
               FROM users u JOIN share_members m ON m.user_id = u.id AND m.share_id = $2 WHERE u.login = ANY($4) AND u.active"#,
            self.owner.id.0,
            self.share.id as _,
            Json(&terms.ask) as _,
            named as _,
        );
        let found = found.fetch_one(db).await?;
        if !found.may_own {
            return Err(not_in_share(&self.owner.login, &self.share));
        }
        let strangers = named.iter().filter(|login| !found.logins.contains(login)).collect_vec();
        if !strangers.is_empty() {
            let message =
                format!("Only members of {} can use its reservations. Leave out {}.", self.share.name, list(strangers));
            return Err(Error::invalid("users", message));
        }
        Ok(found.cluster_logins.into_iter().sorted().collect())
    }
}
