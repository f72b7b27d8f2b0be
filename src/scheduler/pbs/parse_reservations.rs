//! Reading `pbs_rstat -f`.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::blocks::{Block, blocks, login, vnodes};
use crate::scheduler::Reservation;
use crate::values::{Name, Time, Window};

const GOING: [&str; 4] = ["RESV_BEING_DELETED", "RESV_DELETING_JOBS", "RESV_DELETED", "RESV_FINISHED"];
const UNDECIDED: [&str; 2] = ["RESV_UNCONFIRMED", "RESV_BEING_ALTERED"];

/// Degraded, and in conflict with maintenance.
const SHORT_OF_NODES: [&str; 2] = ["10", "12"];

/// The hosts that it asks for, if it names one for each chunk. They stay listed while PBS has lost them.
fn named_hosts(block: &Block) -> Option<Vec<Name>> {
    let host = |chunk: &str| Name::parse(chunk.split(':').find_map(|part| part.strip_prefix("host="))?).ok();
    let named: Vec<Name> = block.get("Resource_List.select")?.split('+').map(host).collect::<Option<_>>()?;
    let is_whole = block.get("reserve_substate").is_some_and(|substate| !SHORT_OF_NODES.contains(&substate))
        && block.get("reserve_state").is_some_and(|state| !UNDECIDED.contains(&state));
    // A restart of the server brings back what it asked for before it was narrowed.
    let is_stale = is_whole && block.get("resv_nodes").is_some_and(|held| held.matches('(').count() < named.len());
    (!is_stale).then_some(named)
}

/// Whether the hosts of some reservation are known only by their vnodes.
pub fn name_vnodes(listing: &str) -> bool {
    blocks(listing).flatten().any(|block| named_hosts(&block).is_none() && block.get("resv_nodes").is_some())
}

/// Anyone can choose any name, so only the reservations of `trusted` logins go by theirs. The others go by their id.
pub fn reservations(
    listing: &str,
    trusted: &[Name],
    hosts: &BTreeMap<String, Name>,
) -> Result<Vec<Reservation>, String> {
    let mut all = Vec::new();
    for block in blocks(listing) {
        let block = block?;
        let (state, owner) = (block.require("reserve_state")?, block.require("Reserve_Owner")?);
        if GOING.contains(&state) {
            continue;
        }
        let id = Name::parse(block.name.split('.').next().unwrap_or_default())?;
        let is_trusted = trusted.iter().any(|trusted| **trusted == *login(owner));
        let assigned = || {
            vnodes(block.get("resv_nodes").unwrap_or_default()).filter_map(|vnode| hosts.get(vnode).cloned()).collect()
        };
        // PBS adds the owner to the list by itself.
        let users = block.list("Authorized_Users").filter(|user| *user != owner);
        let first = Reservation {
            name: block.get("Reserve_Name").filter(|name| is_trusted && *name != "NULL").unwrap_or(&id).into(),
            is_undecided: UNDECIDED.contains(&state),
            window: Window {
                starts_at: block.require_time("reserve_start")?,
                ends_at: block.require_time("reserve_end")?,
            },
            nodes: named_hosts(&block).unwrap_or_else(assigned).into_iter().unique().collect(),
            users: users
                .chain((!is_trusted).then_some(owner))
                .flat_map(|user| Name::parse(login(user)))
                .unique()
                .collect(),
            is_maintenance: id.starts_with('M'),
            id: Some(id),
            ..Reservation::default()
        };
        let later = later_starts(&block, first.window.starts_at).unwrap_or_default().into_iter().map(|starts_at| {
            Reservation { window: Window { starts_at, ends_at: starts_at + first.window.length() }, ..first.clone() }
        });
        all.extend([first.clone()].into_iter().chain(later));
    }
    Ok(all)
}

/// A standing reservation shows only its next occurrence. The others are taken to get the same nodes.
fn later_starts(block: &Block, next: Time) -> Option<Vec<Time>> {
    let left = block.number::<u16>("reserve_count")?.saturating_sub(block.number("reserve_index").unwrap_or(1));
    let zone: chrono_tz::Tz =
        block.list("Variable_List").find_map(|pair| pair.strip_prefix("PBS_TZID="))?.parse().ok()?;
    let endless =
        block.get("reserve_rrule")?.split(';').filter(|part| !part.starts_with("COUNT") && !part.starts_with("UNTIL"));
    let rule = { endless }.join(";").parse::<rrule::RRule<rrule::Unvalidated>>().ok()?;
    let starts = rule.build(next.with_timezone(&rrule::Tz::Tz(zone))).ok()?.all(left.saturating_add(1)).dates;
    Some(starts.into_iter().map(|start| start.to_utc()).filter(|start| *start > next).take(left.into()).collect())
}
