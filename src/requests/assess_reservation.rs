//! Whether a reservation's nodes can be had, and what it would cost.

use itertools::Itertools;
use sqlx::PgConnection;

use super::alternatives::Clashing;
use super::assess::{Assessment, Assessor, Tentative};
use super::node_input::Inventory;
use super::slots::Search;
use crate::capacity::{self, Allotted, Before, Booking, bookings};
use crate::error::{Error, Result};
use crate::values::text::{count, excerpt};
use crate::values::{Hours, Name, NodeAsk, Series, Terms, hostlist, time};

impl Assessor<'_> {
    /// `users` are cluster logins.
    pub(super) async fn reservation(
        &self,
        db: &mut PgConnection,
        (terms, ask): (&Terms, &NodeAsk),
        users: &[Name],
        tentative: &mut Tentative,
        found: &mut Assessment,
    ) -> Result<()> {
        let (app, now, cluster) = (self.app, self.app.now(), &self.cluster()?.settings);
        let granted = self.request.and_then(|request| request.grant.as_ref()?.ask.nodes());
        let old = match self.amended() {
            Some(id) => bookings::of(db, &[id]).await?,
            None => Vec::new(),
        };
        require_past_untouched(terms, &old, now)?;

        let (occupancy, occurrences) = (&*capacity::load(db, app, &cluster.name).await?, &terms.occurrences(now));
        let mut plan = occupancy.plan(ask, terms.window(now), self.amended());
        tentative
            .iter()
            .filter(|(on, ..)| *on == cluster.name)
            .for_each(|(_, nodes, window)| plan.take(nodes, *window));
        let allotted =
            match capacity::allot(&plan, ask, occurrences, granted.map(|ask| Before { ask, bookings: &old }), now) {
                Ok(allotted) => allotted,
                Err(clash) => {
                    let search = &Search::new(db, app, self.subject, ask, self.request).await?;
                    let is_running = |day| old.iter().any(|old| old.day == day && old.is_running(now));
                    let has_begun = clash.0.iter().any(|(occurrence, _)| is_running(occurrence.day));
                    let inventory = &Inventory { cluster, occupancy };
                    return Err(Clashing { search, inventory, ask, occurrences, clash: &clash, has_begun }.refusal());
                }
            };
        let first = allotted.first().ok_or_else(|| Error::conflict("No occurrence of it is left."))?;

        require_no_exchange(ask, &allotted, &old, now)?;
        let is_kept = |new: &Allotted| {
            old.iter().any(|old| {
                old.day == new.occurrence.day && new.nodes.iter().all(|node| old.nodes.binary_search(node).is_ok())
            })
        };
        found.takes_other_nodes = !allotted.iter().all(is_kept);
        let abilities = self.cluster()?.abilities();
        let is_remade = |old: &&Booking| allotted.iter().any(|new| new.occurrence.day == old.day && !is_kept(new));
        let remade =
            old.iter().filter(|old| !abilities.swaps_nodes && old.rest(now).is_some()).filter(is_remade).collect_vec();
        if remade.iter().any(|old| old.has_jobs(occupancy)) {
            let message = "This cluster cannot give a reservation other nodes while jobs run in it. Keep its nodes, and ask for a second reservation.";
            return Err(Error::invalid("nodes", message));
        }
        if !remade.is_empty() {
            let backlog = crate::jobs::Backlog::load(db, self.cluster()?).await?;
            if remade.iter().any(|old| backlog.can_hold_nodes_at(old.starts_at, now)) {
                let message = "To get other nodes it would be made anew, and waiting jobs could take its nodes meanwhile. Keep its nodes, and ask for a second reservation.";
                return Err(Error::invalid("nodes", message));
            }
            found.warnings.push(
                "To get other nodes it is made anew, with a new queue. Jobs that wait in it go to the ordinary queue."
                    .into(),
            );
        }

        // Limits and rules go by the largest occurrence.
        for one in allotted.iter().unique_by(|one| &one.nodes) {
            for (resource, amount) in occupancy.hardware(&one.nodes).iter() {
                let most = found.size.0.entry(resource.clone()).or_default();
                *most = amount.max(*most);
            }
        }
        found.hours =
            allotted.iter().fold(Hours::default(), |sum, one| sum + one.hourly * one.occurrence.window.hours());
        found.fact("Length", length(&allotted));
        let free =
            allotted.iter().map(|one| plan.free(one.occurrence.window, Some(&self.booking_name(one))).len()).min();
        let all = occupancy.nodes.iter().filter(|node| node.suits(ask)).count() as u64;
        found.fact("Free then", format!("{} of {} {}", free.unwrap_or(0), count(all, "node"), ask.place()));
        let elsewhere =
            if allotted.iter().map(|one| &one.nodes).all_equal() { "" } else { ", and other nodes on some days" };
        let nodes = excerpt(&hostlist::compress(&first.nodes), 200);
        found.fact("Would get", format!("{nodes}: {}{elsewhere}", occupancy.hardware(&first.nodes)));
        found.fact("Cost", found.hours.rounded().to_string());
        if !cluster.is_readable() {
            found.warnings.push("Berth cannot read this cluster, so it knows only its own reservations. The scheduler may refuse this one.".into());
        }
        self.impact(db, &plan, ask, &allotted, found).await?;

        if let Some(request) = self.request.filter(|_| self.with_commands) {
            let named = granted.map_or(&[][..], |ask| &ask.users);
            let old_users = sqlx::query_scalar!("SELECT cluster_login FROM users WHERE login = ANY($1)", named as _);
            found.steps.reserve(
                (request.id, ask),
                &allotted,
                users,
                (&old, &old_users.fetch_all(db).await?),
                abilities,
                now,
            );
        }
        tentative.extend(allotted.into_iter().map(|one| (cluster.name.clone(), one.nodes, one.occurrence.window)));
        Ok(())
    }

    fn booking_name(&self, allotted: &Allotted) -> String {
        self.amended().map(|id| id.scheduler_name(allotted.occurrence.day).to_string()).unwrap_or_default()
    }
}

/// "8 hours", or "12 times 2 hours, the last on Tue 4 May 2027".
fn length(allotted: &[Allotted]) -> String {
    let lengths = allotted.iter().map(|one| one.occurrence.window.length());
    let Some(last) = allotted.last().and_then(|last| last.occurrence.day) else {
        return time::show_length(lengths.sum());
    };
    let (times, last) = (count(allotted.len() as u64, "time"), Series::show_day(last));
    match lengths.clone().all_equal_value() {
        Ok(each) => format!("{times} {}, the last on {last}", time::show_length(each)),
        Err(_) => format!("{times}, {} in all, the last on {last}", time::show_length(lengths.sum())),
    }
}

/// The scheduler moves one reservation at a time, so two cannot each wait for the other to make room.
fn require_no_exchange(ask: &NodeAsk, allotted: &[Allotted], old: &[Booking], now: time::Time) -> Result<()> {
    let in_the_way = |new: &Allotted| {
        let is_there = |old: &&Booking| {
            old.day != new.occurrence.day && old.rest(now).is_some_and(|rest| rest.overlaps(&new.occurrence.window))
        };
        old.iter()
            .filter(is_there)
            .filter_map(|old| allotted.iter().find(|other| other.occurrence.day == old.day))
            .collect_vec()
    };
    let is_moved = |new: &&Allotted| {
        ask.series.as_ref().zip(new.occurrence.day).is_some_and(|(series, day)| series.moved.contains_key(&day))
    };
    if allotted.iter().filter(is_moved).flat_map(in_the_way).any(|other| !in_the_way(other).is_empty()) {
        return Err(Error::invalid(
            "moves",
            "Occurrences cannot take each other's times in one go. Move one first, then the other.",
        ));
    }
    Ok(())
}

/// What has begun keeps its start, and its name on the scheduler.
fn require_past_untouched(terms: &Terms, old: &[Booking], now: time::Time) -> Result<()> {
    for booking in old.iter().filter(|booking| booking.has_begun(now)) {
        if booking.day.is_some() != terms.ask.series().is_some() {
            return Err(Error::invalid(
                "repeat",
                "The reservation has begun, so whether it repeats cannot change. Ask again.",
            ));
        }
        let Some((day, (Some(start), _))) = booking.day.zip(terms.times_of(booking.day)) else { continue };
        if start > now {
            let message = format!(
                "The occurrence of {} has begun, so its start cannot move. Skip it to change the rest.",
                Series::show_day(day)
            );
            return Err(Error::invalid("repeat", message));
        }
    }
    Ok(())
}
