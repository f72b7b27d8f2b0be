//! All that holds a cluster's nodes in a window, as one person may see it.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{snapshot, windows};
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::occupancy::occurrences;
use crate::values::time::FURTHEST_END;
use crate::values::{Among, Amounts, GroupId, Name, RequestId, Terms, Window};

const LONGEST_DAYS: i64 = 100;

/// Where two hold one node at once, the later one here is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Jobs,
    /// A reservation that Berth did not make.
    Foreign,
    Reservation,
    /// Of one of the reader's groups.
    OwnReservation,
    Maintenance,
    OutOfService,
}

impl Holder {
    pub const ALL: [Self; 6] =
        [Self::Jobs, Self::Foreign, Self::Reservation, Self::OwnReservation, Self::Maintenance, Self::OutOfService];
}

/// What only a request's group, and those who read all, are told.
#[derive(Clone, Serialize)]
pub struct Particulars {
    pub id: RequestId,
    pub group: String,
    pub owner: String,
}

#[derive(Serialize)]
pub struct Hold {
    pub holder: Holder,
    #[serde(flatten)]
    pub window: Window,
    pub nodes: Vec<Name>,
    pub request: Option<Particulars>,
    /// The reason for Berth's own maintenance. For those who read all, also the name of a reservation that it did not make.
    pub name: Option<String>,
    /// Tells it from every other reservation, and stays when it is changed. Not for the reader's eyes.
    #[serde(skip)]
    pub key: String,
}

impl Hold {
    fn plain(key: String, holder: Holder, window: Window, nodes: Vec<Name>) -> Self {
        Self { key, holder, window, nodes, request: None, name: None }
    }
}

/// A request that waits for a decision. It holds no nodes.
#[derive(Serialize)]
pub struct Wish {
    pub partition: Name,
    pub nodes: u64,
    pub node_type: Option<String>,
    #[serde(flatten)]
    pub window: Window,
    pub request: Option<Particulars>,
}

/// The nodes of one partition that are alike.
#[derive(Serialize)]
pub struct NodeType {
    pub name: String,
    pub partition: Name,
    pub hardware: Amounts,
    pub nodes: Vec<Name>,
}

#[derive(Serialize)]
pub struct Timeline {
    pub node_types: Vec<NodeType>,
    /// By start.
    pub holds: Vec<Hold>,
    pub waiting: Vec<Wish>,
    /// A share on this cluster that the reader is in.
    #[serde(skip)]
    pub share: Option<Name>,
}

fn particulars(actor: &Actor, group_id: GroupId, id: RequestId, group: String, owner: String) -> Option<Particulars> {
    actor.sees(group_id).then_some(Particulars { id, group, owner })
}

pub async fn timeline(app: &App, actor: &Actor, cluster: &str, window: Window) -> Result<Timeline> {
    app.find_cluster(cluster)?;
    if window.ends_at <= window.starts_at || window.length() > chrono::TimeDelta::days(LONGEST_DAYS) {
        return Err(Error::invalid("ends_at", format!("Give an end after the start, within {LONGEST_DAYS} days.")));
    }
    if window.starts_at > app.now() + FURTHEST_END {
        return Err(Error::invalid("starts_at", "The calendar reaches five years ahead."));
    }
    let (db, now) = (&mut *app.db.acquire().await?, app.now());
    let occupancy = super::load(db, app, cluster).await?;
    let nodes = occupancy.nodes.iter().filter(|node| !node.partitions.is_empty());
    let nodes = nodes.sorted_by_key(|node| (node.name.len(), &node.name)).collect_vec();

    let states = nodes.iter().filter_map(|node| match node.usable {
        true => Some(((Holder::Jobs, node.busy_until?), node.name.clone())),
        false => Some(((Holder::OutOfService, window.ends_at), node.name.clone())),
    });
    let states = states.into_group_map().into_iter().map(|((holder, ends_at), nodes)| {
        Hold::plain(String::new(), holder, Window { starts_at: now, ends_at }, nodes)
    });
    let mut holds = states.filter(|hold| !hold.window.is_empty() && hold.window.overlaps(&window)).collect_vec();
    holds.extend(reserved(db, app, actor, cluster, window, false).await?);
    holds.sort_by_key(|hold| (hold.window.starts_at, hold.window.ends_at, hold.holder));

    let asked = sqlx::query!(
        r#"SELECT r.id, r.group_id, p.name AS group, u.name AS owner, coalesce(r.approved_terms, r.terms) AS "terms: Json<Terms>"
           FROM requests r JOIN groups p ON p.id = r.group_id JOIN users u ON u.id = r.owner_id
           WHERE r.state IN ('awaiting_supervisor', 'awaiting_admin') AND r.cluster = $1 AND r.kind = 'reservation'
             AND r.ends_at > $2 AND coalesce(r.starts_at, $4) < $3 ORDER BY r.starts_at NULLS FIRST, r.id"#,
        cluster,
        window.starts_at.max(now),
        window.ends_at,
        now,
    );
    let mut waiting = Vec::new();
    for row in asked.fetch_all(&mut *db).await? {
        let Some((terms, ask)) = row.terms.as_ref().and_then(|terms| Some((terms, terms.ask.nodes()?))) else {
            continue;
        };
        let request = particulars(actor, row.group_id, row.id, row.group, row.owner);
        let windows = terms.occurrences(now).into_iter().map(|one| one.window).filter(|own| own.overlaps(&window));
        waiting.extend(windows.cartesian_product(&ask.partitions).map(|(window, partition)| {
            let there = nodes.iter().filter(|node| node.partitions.contains(partition) && node.suits(ask));
            let nodes = if ask.partitions.len() == 1 { ask.nodes } else { there.count() as u64 };
            let node_type = if let Among::Type(name) = &ask.among { Some(name.clone()) } else { None };
            Wish { partition: partition.clone(), nodes, node_type, window, request: request.clone() }
        }));
    }

    let typed = nodes.iter().flat_map(|node| node.partitions.iter().map(move |name| ((name, &node.type_name), node)));
    let node_types = typed
        .into_group_map()
        .into_iter()
        .sorted_by_key(|((partition, _), nodes)| (*partition, &nodes[0].name))
        .map(|((partition, name), nodes)| NodeType {
            name: name.clone(),
            partition: partition.clone(),
            hardware: nodes[0].hardware.clone(),
            nodes: nodes.iter().map(|node| node.name.clone()).collect(),
        })
        .collect();
    Ok(Timeline { node_types, holds, waiting, share: first_share(db, actor, cluster).await? })
}

/// Reservations and maintenance. With `only_own`, no reservation but those that the reader owns or is named in.
pub async fn reserved(
    db: &mut PgConnection,
    app: &App,
    actor: &Actor,
    cluster: &str,
    window: Window,
    only_own: bool,
) -> Result<Vec<Hold>> {
    let granted = sqlx::query!(
        r#"SELECT b.request_id AS id, held.*, b.name, b.nodes, b.starts_at, b.ends_at, b.ended_at
           FROM bookings b, LATERAL (
               SELECT r.group_id, p.name AS group, u.name AS owner
               FROM grants g JOIN requests r ON r.id = g.request_id JOIN groups p ON p.id = r.group_id JOIN users u ON u.id = g.owner_id
               WHERE g.request_id = b.request_id AND (NOT $4 OR r.group_id = ANY($5) AND (g.owner_id = $6 OR g.ask -> 'users' ? $7)) OFFSET 0) held
           WHERE b.cluster = $1 AND b.ends_at > $2 AND b.starts_at < $3"#,
        cluster,
        window.starts_at,
        window.ends_at,
        only_own,
        &actor.group_ids(),
        actor.id.0,
        actor.login,
    );
    let mut holds = Vec::new();
    for row in granted.fetch_all(&mut *db).await? {
        let holder = if actor.role_in(row.group_id).is_some() { Holder::OwnReservation } else { Holder::Reservation };
        let held = Window { starts_at: row.starts_at, ends_at: row.ends_at }.until(row.ended_at);
        let request = particulars(actor, row.group_id, row.id, row.group, row.owner);
        holds.push(Hold { request, ..Hold::plain(row.name.to_string(), holder, held, row.nodes) });
    }
    for own in windows::coming(db, cluster, window.starts_at).await? {
        let (key, held) = (own.id.scheduler_name().to_string(), own.window().until(own.ended_at));
        holds.push(Hold { name: Some(own.reason), ..Hold::plain(key, Holder::Maintenance, held, own.nodes) });
    }

    let (own, now): (HashMap<&str, &Hold>, _) = (holds.iter().map(|hold| (&*hold.key, hold)).collect(), app.now());
    let mut others = Vec::new();
    for seen in snapshot::reservations(db, cluster).await?.into_iter().filter(|seen| seen.is_maintenance || !only_own) {
        // One of Berth's that was changed by hand, or is not taken back yet, holds its nodes as the scheduler has it.
        let is_shown = |hold: &Hold| {
            seen.window.rest(now).is_none_or(|rest| hold.window.covers(&rest))
                && seen.nodes.iter().all(|node| hold.nodes.binary_search(node).is_ok())
        };
        let holder = match own.get(&*seen.name) {
            Some(hold) if is_shown(hold) => continue,
            _ if seen.is_maintenance => Holder::Maintenance,
            Some(_) => Holder::Reservation,
            None => Holder::Foreign,
        };
        let windows = occurrences(seen.window, seen.repeat, app.zone(), window.ends_at);
        others.extend(windows.filter(|held| held.overlaps(&window)).map(|held| Hold {
            name: actor.reads_all().then(|| seen.name.clone()),
            ..Hold::plain(format!("{} {}", seen.name, held.starts_at), holder, held, seen.nodes.clone())
        }));
    }
    holds.retain(|hold| !hold.window.is_empty() && hold.window.overlaps(&window));
    Ok(holds.into_iter().chain(others).collect())
}

/// The share on this cluster in which the caller most likely works.
pub async fn first_share(db: &mut PgConnection, actor: &Actor, cluster: &str) -> Result<Option<Name>> {
    let share = sqlx::query_scalar!(
        "SELECT name FROM shares s JOIN share_members m ON m.share_id = s.id WHERE m.user_id = $1 AND s.cluster = $2
         ORDER BY parent_id IS NULL, name LIMIT 1",
        actor.id.0,
        cluster,
    );
    Ok(share.fetch_optional(db).await?)
}
