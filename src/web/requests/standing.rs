//! Where a request stands and what it comes to, in words.

use super::show::Show;
use crate::audit::EntryKind;
use crate::grants::{GrantState, SyncState};
use crate::values::{Kind, Office, RequestState, Terms, hostlist, text};
use itertools::Itertools;

impl Show<'_> {
    /// Where it stands, in a sentence.
    pub fn standing(&self) -> String {
        let (request, times) = (self.request, &self.times);
        let Some(grant) = &request.grant else { return self.standing_ungranted() };
        let (start, end) = (&grant.status.window.starts_at, &grant.status.window.ends_at);
        let sentence = match (grant.status.state, grant.status.sync) {
            (GrantState::Active | GrantState::Ended, SyncState::Applied) if request.kind == Kind::Allocation => {
                format!("It is carried out on the share {}, and the scheduler has it.", request.share.name)
            }
            (GrantState::Ended, SyncState::Applied) if !grant.detail.is_empty() => {
                format!("It ended on {}.", times.end(end))
            }
            (GrantState::Ended, SyncState::Applied) if grant.status.ended_early => {
                format!("It was ended early, on {}.", times.end(end))
            }
            (GrantState::Ended, SyncState::Applied) => {
                format!("It ended on {}, and nothing of it is left on the scheduler.", times.end(end))
            }
            (GrantState::Ended, SyncState::Failing) => "It has ended, but Berth could not take it back yet.".into(),
            (GrantState::Ended, _) => "It has ended. Berth is taking it off the scheduler.".into(),
            (_, SyncState::Failing) => "It is approved, but the scheduler does not have all of it yet.".into(),
            (_, SyncState::Drifted) => {
                "Someone changed it by hand on the scheduler. An admin has to restore it or accept that.".into()
            }
            (GrantState::Scheduled, sync) => {
                let booked = if sync == SyncState::Applied { " The scheduler has it booked." } else { "" };
                let next = if grant.ask.series().is_some() { "its next occurrence " } else { "" };
                format!("It is approved, and {next}starts {}.{booked}", times.distance(start))
            }
            (GrantState::Active, SyncState::Applied) if grant.ask.series().is_some() => {
                format!("It is in force, and this occurrence ends {}.", times.distance(end))
            }
            (GrantState::Active, SyncState::Pending) => {
                "It is approved. The scheduler does not show all of it yet.".into()
            }
            (GrantState::Active, SyncState::Applied) => format!("It is in force, and ends {}.", times.distance(end)),
        };
        if self.view.writes_held { sentence + " That waits for an admin." } else { sentence }
    }

    /// Where the request, or its amendment, stands with its approvers.
    pub fn standing_ungranted(&self) -> String {
        let (request, it) = (self.request, if self.request.is_amending() { "An amendment" } else { "It" });
        let names = self.view.deciders.iter().map(|(_, name)| name.clone()).collect_vec();
        let later = request.offices.iter().skip(request.step + 1).map(Office::noun).join(", then ");
        let later = if later.is_empty() { later } else { format!(" After that, {later} decides.") };
        match (request.state, request.waits_on()) {
            _ if self.view.can.decide => format!("{it} waits for your decision."),
            (_, Some(Office::Admin)) if names.is_empty() => format!(
                "{it} waits for an admin who has no part in it, and there is none. {}",
                if self.actor.is_admin() {
                    "Make a second admin, under Admin → Users."
                } else {
                    "Ask for a second admin."
                }
            ),
            (_, Some(office)) if names.is_empty() => {
                format!("{it} waits for {}, and nobody can take that step. Ask a site admin.", office.noun())
            }
            (_, Some(office)) => format!("{it} waits for {}: {}.{later}", office.noun(), text::any_of(&names)),
            (RequestState::Draft, _) => "Only you can see this draft. Nobody acts on it until you file it.".into(),
            (RequestState::ChangesRequested, _) if self.view.can.edit => {
                format!("{it} waits for you to change it and file it again.")
            }
            (RequestState::ChangesRequested, _) => {
                format!("{it} waits for {} to change it and file it again.", request.owner.name)
            }
            (RequestState::Rejected, _) => "It was rejected.".into(),
            (RequestState::Withdrawn, _) => "It was withdrawn.".into(),
            _ => "Its window passed before it was decided.".into(),
        }
    }

    /// What an amendment would change in the grant.
    pub fn amendments(&self) -> Vec<String> {
        let (request, zone) = (self.request, self.times.zone);
        let both = request.granted_terms().zip(request.terms()).filter(|_| request.is_amending());
        let changes = both.into_iter().flat_map(|(granted, asked)| granted.changes(asked, zone));
        let is_handed_over =
            request.is_amending() && request.grant.as_ref().is_some_and(|grant| grant.holder != request.owner.id);
        changes.chain(is_handed_over.then(|| format!("New owner: {}", request.owner.name))).collect()
    }

    /// The scheduler's words, or why it was rejected or returned.
    pub fn remark(&self) -> Option<&str> {
        let remark = match (&self.request.grant, self.request.state) {
            (Some(grant), state) if state != RequestState::ChangesRequested => &grant.detail,
            (_, RequestState::Rejected | RequestState::ChangesRequested) => {
                &self.view.timeline.iter().rfind(|event| event.kind == EntryKind::Decision)?.note
            }
            _ => return None,
        };
        Some(remark.as_str()).filter(|remark| !remark.is_empty())
    }

    /// Each term's label, its value, and what was asked if that was more.
    pub fn terms(&self) -> Vec<(String, String, Option<String>)> {
        let (request, zone) = (self.request, self.times.zone);
        let (Some(asked), Some(mut now)) = (&request.asked, request.terms().cloned()) else { return Vec::new() };
        let mut asked = asked.clone();
        if let Some(granted) = request.granted_terms().filter(|granted| !granted.is_permanent()) {
            asked = if request.is_amending() {
                granted.clone()
            } else {
                Terms { starts_at: asked.starts_at.or(granted.starts_at), ..asked }
            };
            now = granted;
        }
        let now = now.rows(zone);
        let row = |(label, asked): (String, String)| {
            let none = if request.kind == Kind::Reservation { "None" } else { "Not raised" };
            let value = now.iter().find(|(own, _)| *own == label).map_or(none.to_owned(), |(_, value)| value.clone());
            let asked = (asked != value).then_some(asked);
            (label, value, asked)
        };
        let mut rows: Vec<_> = asked.rows(zone).into_iter().map(row).collect();
        let grant = request.grant.as_ref();
        rows.extend(
            grant
                .and_then(|grant| grant.nodes.as_ref().filter(|_| grant.ask.series().is_none()))
                .map(|nodes| ("On nodes".into(), hostlist::compress(nodes), None)),
        );
        rows.extend(
            self.view.limits.as_ref().map(|limits| ("The scheduler shows".into(), limits.in_force.to_string(), None)),
        );
        rows
    }
}
