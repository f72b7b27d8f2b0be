//! Every limit that the scheduler applies to one person's jobs in one account, and how much of each is in use.

use sqlx::PgConnection;
use sqlx::types::Json;

use crate::error::Result;
use crate::jobs::member_key;
use crate::scheduler::Facts;
use crate::scheduler::{Limit, Measure, Reach, Seat};
use crate::values::{Amounts, Carrier, Name, Resource, Scope};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Where {
    pub login: String,
    pub account: String,
    /// The partition's, then the job's.
    pub qos: Vec<String>,
    pub partition: String,
}

#[derive(Clone, Debug)]
pub struct Bound {
    pub limit: Limit,
    pub used: u64,
    /// "the share lab", "the QOS normal".
    holder: String,
    /// It is set for this person, across the cluster.
    is_personal: bool,
    /// The exception that would raise it, if this person can ask for one.
    pub raised_by: Option<(Name, Scope)>,
}

/// What one job asks for.
pub struct Need<'a> {
    pub size: &'a Amounts,
    pub nodes: u64,
    pub minutes: Option<u64>,
}

impl Need<'_> {
    pub fn of(&self, measure: &Measure) -> u64 {
        match measure {
            Measure::RunningJobs | Measure::Amount(Resource::Jobs) => 1,
            Measure::Nodes => self.nodes,
            Measure::Minutes => self.minutes.unwrap_or(0),
            Measure::Amount(resource) => self.size.get(resource).unwrap_or(0),
        }
    }
}

impl Bound {
    /// "the share lab allows 14 GPUs in all".
    pub fn words(&self) -> String {
        let reach = match self.limit.reach {
            Reach::Joint => "for all its members together",
            Reach::PerPerson if self.is_personal => "for its owner",
            Reach::PerPerson => "for each person",
            Reach::PerJob => "for each job",
        };
        let amount = match &self.limit.measure {
            Measure::Amount(resource) if self.limit.value == 0 => {
                return format!("{} allows no {}", self.holder, resource.noun());
            }
            measure => measure.quantity(self.limit.value),
        };
        format!("{} allows {amount} {reach}", self.holder)
    }
}

/// Nearest first. A limit that another overrides is left out.
pub async fn load(db: &mut PgConnection, cluster: &str, place: &Where) -> Result<Vec<Bound>> {
    let qos: Vec<String> = place.qos.iter().map(|qos| Carrier::qos_key(qos)).collect();
    let rows = sqlx::query!(
        r#"WITH RECURSIVE chain (carrier, depth) AS (
               VALUES ($2::text, 0) UNION ALL
               SELECT (SELECT parent FROM seen_carriers WHERE cluster = $1 AND carrier = c.carrier), depth + 1 FROM chain c WHERE carrier IS NOT NULL AND depth < 64),
           mine AS (SELECT s.name, s.carrier, s.account FROM users u JOIN share_members m ON m.user_id = u.id JOIN shares s ON s.id = m.share_id
                    WHERE u.cluster_login = $4 AND s.cluster = $1)
           SELECT a.carrier, c.depth AS "depth!", a.limits, a.members -> $4 AS "seats: Json<Vec<Seat>>",
                  (SELECT name FROM shares WHERE cluster = $1 AND carrier = a.carrier) AS "share: Name",
                  (SELECT name FROM mine WHERE carrier = a.carrier) AS "own_share: Name",
                  (SELECT name FROM mine WHERE account = a.carrier ORDER BY carrier = ANY($3) DESC LIMIT 1) AS "seat_share: Name",
                  j.used AS "joint?", j.running AS "joint_running?", j.nodes AS "joint_nodes?", o.used AS "own?", o.running AS "own_running?", o.nodes AS "own_nodes?"
           FROM (TABLE chain UNION ALL SELECT carrier, n::int - 9 FROM unnest($3::text[]) WITH ORDINALITY q (carrier, n)) c
           JOIN seen_carriers a ON (a.cluster, a.carrier) = ($1, c.carrier)
           LEFT JOIN seen_usage j ON (j.cluster, j.carrier) = ($1, a.carrier) LEFT JOIN seen_usage o ON (o.cluster, o.carrier) = ($1, a.carrier || $5)
           ORDER BY c.depth"#,
        cluster,
        place.account,
        &qos,
        place.login,
        member_key("", &place.login),
    );
    let (mut bounds, mut settled) = (Vec::new(), Vec::new());
    let rows = rows.fetch_all(db).await?;
    let first_account = rows.iter().find(|row| row.depth == 0);
    let seat_share = first_account.and_then(|row| row.seat_share.clone());
    for row in &rows {
        let (is_qos, named) = (row.depth < 0, |share: &Name| format!("the share {share}"));
        let is_root = *row.carrier == *Name::root();
        let holder = match &row.share {
            Some(share) => named(share),
            None if is_root => "the cluster".into(),
            None => format!("the {}{}", if is_qos { "" } else { "account " }, row.carrier.replacen("qos ", "QOS ", 1)),
        };
        // `counted` is how the scheduler files the limit, which decides what overrides it.
        let mut add = |limit: Limit, counted: Reach, holder: &str, raised_by: Option<(Name, Scope)>| {
            let (amounts, running, nodes) = if limit.reach == Reach::Joint {
                (&row.joint, row.joint_running, row.joint_nodes)
            } else {
                (&row.own, row.own_running, row.own_nodes)
            };
            let used = match &limit.measure {
                _ if limit.reach == Reach::PerJob => None,
                Measure::Amount(resource) => amounts.as_ref().and_then(|used| used.get(resource)),
                Measure::RunningJobs => running.map(|jobs| jobs as u64),
                Measure::Nodes => nodes.map(|nodes| nodes as u64),
                Measure::Minutes => None,
            };
            let sort = (counted, limit.measure.clone());
            if settled.contains(&sort) {
                return;
            }
            // A QOS's limit replaces those of the accounts. Among accounts, every joint limit holds, and of the others the nearest.
            settled.extend((is_qos || counted != Reach::Joint).then_some(sort));
            let is_personal = is_root && row.seats.iter().flat_map(|seats| &seats.0).any(|seat| seat.is_person_wide);
            bounds.push(Bound { limit, used: used.unwrap_or(0), holder: holder.into(), is_personal, raised_by });
        };
        let amount =
            |reach, resource: &Resource, value| Limit { reach, measure: Measure::Amount(resource.clone()), value };
        let per_member =
            seat_share.clone().filter(|_| row.depth == 0 || is_root).map(|share| (share, Scope::PerMember));
        let seats = row
            .seats
            .iter()
            .flat_map(|seats| &seats.0)
            .filter(|seat| seat.partition.as_deref().is_none_or(|own| own == place.partition));
        if let Some(seat) = seats
            .max_by_key(|seat| &seat.partition)
            .filter(|seat| if seat.is_person_wide { is_root } else { row.depth == 0 })
        {
            let holder = row.seat_share.as_ref().map_or(holder.clone(), named);
            for (resource, value) in seat.limits.iter() {
                let counted =
                    if *resource == Resource::Jobs || seat.is_person_wide { Reach::PerPerson } else { Reach::Joint };
                add(amount(Reach::PerPerson, resource, value), counted, &holder, per_member.clone());
            }
            for limit in &seat.other_limits {
                let reach = if limit.reach == Reach::Joint { Reach::PerPerson } else { limit.reach };
                add(Limit { reach, ..limit.clone() }, limit.reach, &holder, None);
            }
        }
        for (resource, value) in row.limits.ceiling_in_force().iter() {
            add(
                amount(Reach::Joint, resource, value),
                Reach::Joint,
                &holder,
                row.own_share.clone().map(|share| (share, Scope::Ceiling)),
            );
        }
        let each = row.limits.per_member.iter().map(|(resource, value)| amount(Reach::PerPerson, resource, value));
        each.for_each(|limit| add(limit, Reach::PerPerson, &holder, per_member.clone()));
        row.limits.other_limits.iter().for_each(|limit| add(limit.clone(), limit.reach, &holder, None));
    }
    Ok(bounds)
}

impl Where {
    pub fn new(facts: &Facts, login: &str, account: &str, qos: &str, partition: &str) -> Self {
        let qos = facts.qos_in_force(partition, qos).map(str::to_owned).collect();
        Self { login: login.into(), account: account.into(), qos, partition: partition.into() }
    }
}
