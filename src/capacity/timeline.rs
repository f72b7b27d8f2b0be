//! All that holds a cluster's nodes in a window, as one person may see it.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::plan::occurrences;
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::values::{Amounts, Ask, GroupId, Name, RequestId, Time, Window};

pub const LONGEST_DAYS: i64 = 100;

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
    /// Of a reservation that Berth did not make, for those who read all.
    pub name: Option<String>,
}

/// A request that waits for a decision. It holds no nodes.
#[derive(Serialize)]
pub struct Wish {
    pub partition: Name,
    pub nodes: u64,
    #[serde(flatten)]
    pub window: Window,
    pub request: Option<Particulars>,
}

/// The nodes of one partition that are alike.
#[derive(Serialize)]
pub struct NodeType {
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
    app.cluster(cluster).ok_or(Error::NotFound)?;
    if window.ends_at <= window.starts_at || window.length() > chrono::TimeDelta::days(LONGEST_DAYS) {
        return Err(Error::invalid("ends_at", format!("Give an end after the start, within {LONGEST_DAYS} days.")));
    }
    if window.starts_at > app.now() + crate::requests::FURTHEST_END {
        return Err(Error::invalid("starts_at", "The calendar reaches five years ahead."));
    }
    let (db, now) = (&mut *app.db.acquire().await?, app.now());
    let nodes = sqlx::query!(
        r#"SELECT name, partitions AS "partitions: Vec<Name>", hardware, usable, busy_until
           FROM nodes WHERE cluster = $1 AND partitions <> '{}' ORDER BY length(name), name"#,
        cluster,
    );
    let nodes = nodes.fetch_all(&mut *db).await?;
    let plain = |holder, window, nodes| Hold { holder, window, nodes, request: None, name: None };
    let from_now = |ends_at: Time| Window { starts_at: now, ends_at: ends_at.max(now) };
    let states = nodes.iter().filter_map(|node| match node.usable {
        true => Some(((Holder::Jobs, node.busy_until?), node.name.clone())),
        false => Some(((Holder::OutOfService, window.ends_at), node.name.clone())),
    });
    let states = states.into_group_map().into_iter();
    let mut holds = states.map(|((holder, until), nodes)| plain(holder, from_now(until), nodes)).collect_vec();

    let granted = sqlx::query!(
        r#"SELECT r.id, r.group_id, p.name AS group, u.name AS owner, v.nodes, g.starts_at,
                  least(g.ends_at, g.ended_at) AS "ends_at!"
           FROM grants g JOIN reservations v USING (request_id) JOIN requests r ON r.id = g.request_id
           JOIN groups p ON p.id = r.group_id JOIN users u ON u.id = g.owner_id
           WHERE g.cluster = $1 AND g.kind = 'reservation' AND g.ends_at > $2 AND g.starts_at < $3"#,
        cluster,
        window.starts_at,
        window.ends_at,
    );
    let mut own_windows = HashMap::new();
    for grant in granted.fetch_all(&mut *db).await? {
        let holder = if actor.role_in(grant.group_id).is_some() { Holder::OwnReservation } else { Holder::Reservation };
        let held = Window { starts_at: grant.starts_at, ends_at: grant.ends_at };
        let request = particulars(actor, grant.group_id, grant.id, grant.group, grant.owner);
        own_windows.insert(grant.id.scheduler_name().to_string(), (held, grant.nodes.clone()));
        holds.push(Hold { request, ..plain(holder, held, grant.nodes) });
    }

    let seen = sqlx::query_scalar!("SELECT reservations FROM seen_reservations WHERE cluster = $1", cluster);
    for seen in seen.fetch_optional(&mut *db).await?.into_iter().flat_map(|seen| seen.0) {
        // One of Berth's that was changed by hand, or is not taken back yet, holds its nodes as the scheduler has it.
        let is_shown = |(held, nodes): &(Window, Vec<Name>)| {
            held.starts_at <= seen.window.starts_at.max(now)
                && held.ends_at >= seen.window.ends_at
                && seen.nodes.iter().all(|node| nodes.contains(node))
        };
        if own_windows.get(&seen.name).is_some_and(is_shown) {
            continue;
        }
        let holder = match () {
            () if own_windows.contains_key(&seen.name) => Holder::Reservation,
            () if seen.is_maintenance => Holder::Maintenance,
            () => Holder::Foreign,
        };
        for held in occurrences(seen.window, seen.repeat, app.zone(), window.ends_at) {
            let name = actor.reads_all().then(|| seen.name.clone());
            holds.extend(held.overlaps(&window).then(|| Hold { name, ..plain(holder, held, seen.nodes.clone()) }));
        }
    }
    holds.retain(|hold| hold.window.starts_at < hold.window.ends_at && hold.window.overlaps(&window));
    holds.sort_by_key(|hold| (hold.window.starts_at, hold.window.ends_at, hold.holder));

    let asked = sqlx::query!(
        r#"SELECT r.id, r.group_id, p.name AS group, u.name AS owner, r.terms
           FROM requests r JOIN groups p ON p.id = r.group_id JOIN users u ON u.id = r.owner_id
           WHERE r.state IN ('awaiting_supervisor', 'awaiting_admin') AND r.cluster = $1 AND r.kind = 'reservation'
             AND r.ends_at > $2 AND coalesce(r.starts_at, $4) < $3 ORDER BY r.starts_at NULLS FIRST, r.id"#,
        cluster,
        window.starts_at.max(now),
        window.ends_at,
        now,
    );
    let waiting = asked.fetch_all(&mut *db).await?.into_iter().filter_map(|row| {
        let terms = row.terms?.0;
        let Ask::Reservation { partition, nodes, .. } = terms.ask else { return None };
        let window = Window { starts_at: terms.starts_at.unwrap_or(now), ends_at: terms.ends_at };
        Some(Wish { partition, nodes, window, request: particulars(actor, row.group_id, row.id, row.group, row.owner) })
    });
    let waiting = waiting.collect();

    let share = sqlx::query_scalar!(
        "SELECT name FROM shares s JOIN share_members m ON m.share_id = s.id WHERE m.user_id = $1 AND s.cluster = $2
         ORDER BY parent_id IS NULL, name LIMIT 1",
        actor.id.0,
        cluster,
    );
    let typed = nodes.iter().flat_map(|node| node.partitions.iter().map(move |name| ((name, &node.hardware.0), node)));
    let node_types = typed
        .into_group_map()
        .into_iter()
        .sorted_by_key(|((partition, _), nodes)| (*partition, &nodes[0].name))
        .map(|((partition, hardware), nodes)| NodeType {
            partition: partition.clone(),
            hardware: hardware.clone(),
            nodes: nodes.iter().map(|node| node.name.clone()).collect(),
        })
        .collect();
    Ok(Timeline { node_types, holds, waiting, share: share.fetch_optional(db).await? })
}
