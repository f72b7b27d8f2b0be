//! A maintenance window as a form or the API gives it.

use chrono::SubsecRound;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::access::Actor;
use crate::app::App;
use crate::capacity::{self, Maintenance, Occupancy};
use crate::error::{Error, Result};
use crate::values::text::{self, given, list};
use crate::values::time::{self, Edge, FURTHEST_END, START_SLACK};
use crate::values::{MaintenanceId, Name, Problems, hostlist};

/// With neither `partition` nor `node_names`, it is of the whole cluster.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MaintenanceInput {
    pub cluster: Option<String>,
    pub partition: Option<String>,
    pub node_names: Option<String>,
    pub starts_at: Option<String>,
    pub ends_at: Option<String>,
    /// Everyone can read it.
    pub reason: Option<String>,
}

impl MaintenanceInput {
    pub fn of(window: &Maintenance, zone: Tz) -> Self {
        Self {
            cluster: Some(window.cluster.to_string()),
            partition: None,
            node_names: Some(hostlist::compress(&window.nodes)),
            starts_at: Some(time::to_input(window.starts_at, zone, Edge::Start)),
            ends_at: Some(time::to_input(window.ends_at, zone, Edge::End)),
            reason: Some(window.reason.clone()),
        }
    }

    fn nodes(&self, occupancy: &Occupancy) -> Result<Vec<Name>, (&'static str, String)> {
        let listed = occupancy.nodes.iter().filter(|node| node.usable || !node.partitions.is_empty());
        let nodes: Vec<_> = match (given(&self.node_names), given(&self.partition)) {
            (Some(_), Some(_)) => return Err(("node_names", "Give either a partition or nodes, not both.".into())),
            (Some(names), None) => occupancy.find(names).map_err(|why| ("node_names", why))?,
            (None, Some(name)) => {
                listed.filter(|node| node.partitions.iter().any(|own| own.eq_ignore_ascii_case(name))).collect()
            }
            (None, None) => listed.collect(),
        };
        match occupancy.partitions() {
            _ if !nodes.is_empty() => Ok(nodes.iter().map(|node| node.name.clone()).collect()),
            none if none.is_empty() => Err(("partition", "Berth knows no nodes of this cluster yet.".into())),
            known => Err(("partition", format!("The partitions are {}.", list(known.iter().map(|known| &known.name))))),
        }
    }

    /// A new one has no id yet.
    pub(super) async fn read(
        &self,
        db: &mut PgConnection,
        app: &App,
        actor: &Actor,
        old: Option<&Maintenance>,
    ) -> Result<Maintenance> {
        let cluster = app.named_or_only_cluster(given(&self.cluster)).map_err(|why| Error::invalid("cluster", why))?;
        if old.is_some_and(|old| old.cluster != cluster.settings.name) {
            return Err(Error::invalid("cluster", "It stays on its cluster. Plan another for the other one."));
        }
        let (mut problems, now) = (Problems::default(), app.now().trunc_subsecs(0));
        let nodes = self
            .nodes(&*capacity::load(db, app, cluster.name()).await?)
            .map_err(|(field, why)| problems.add(field, why))
            .ok();

        let (typed, begun) = (given(&self.starts_at), old.map(|old| old.starts_at).filter(|start| *start <= now));
        let is_today = typed == Some(&now.with_timezone(&actor.zone).date_naive().to_string());
        let starts_at =
            typed.map_or(Ok(now), |text| time::parse(text, actor.zone, Edge::Start)).and_then(|start| match begun {
                Some(_) if start > now => Err("It has begun, so its start cannot move.".into()),
                Some(begun) => Ok(begun),
                None if start < now - START_SLACK && !is_today => {
                    Err("The start has passed. Leave it empty to start now.".into())
                }
                None => Ok(start.max(now)),
            });
        let starts_at = problems.check("starts_at", starts_at);
        let ends_at = given(&self.ends_at).ok_or_else(|| "Enter when it ends.".to_owned());
        let ends_at = ends_at.and_then(|text| match time::parse(text, actor.zone, Edge::End)? {
            end if end <= starts_at.unwrap_or(now).max(now) => {
                Err("The end must be after the start, and in the future.".into())
            }
            end if end > now + FURTHEST_END => Err("The end must be within five years.".into()),
            end => Ok(end),
        });
        let ends_at = problems.check("ends_at", ends_at);
        let reason = problems.check(
            "reason",
            text::line(given(&self.reason).unwrap_or_default(), "Say what it is for, like “Firmware update”."),
        );
        let (((nodes, starts_at), ends_at), reason) = problems.finish(nodes.zip(starts_at).zip(ends_at).zip(reason))?;
        let (id, cluster) = (old.map_or(MaintenanceId(0), |old| old.id), cluster.settings.name.clone());
        Ok(Maintenance { id, cluster, nodes, starts_at, ends_at, ended_at: None, reason })
    }
}
