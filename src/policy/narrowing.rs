//! An approver may grant less than was asked, never more.

use chrono_tz::Tz;

use itertools::Itertools;

use crate::values::{
    Action, Allocation, Among, AmountSet, Ask, Name, Occurrence, Problems, Terms, Time, hostlist, time,
};

/// `levels` are the boost levels, lowest first.
pub fn check_narrower(asked: &Terms, granted: &Terms, levels: &[Name], now: Time, zone: Tz) -> Problems {
    let mut problems = Problems::default();
    let mut refuse = |more: bool, field: &str, limit: String| {
        if more {
            problems.add(field, format!("You can grant less than was asked, never more. {limit}"));
        }
    };
    if asked.ask.series().or(granted.ask.series()).is_some() {
        let allowed = asked.occurrences(now);
        let is_allowed =
            |new: &Occurrence| allowed.iter().any(|old| old.day == new.day && old.window.covers(&new.window));
        let beyond = granted.occurrences(now).into_iter().find(|new| !is_allowed(new));
        beyond.inspect(|new| refuse(true, "repeat", format!("{} was not asked for.", new.window.show(zone))));
    } else {
        let start = asked.window(now).starts_at;
        refuse(
            granted.window(now).starts_at < start,
            "starts_at",
            format!("Start at {} or later.", time::show(start, zone)),
        );
        refuse(granted.ends_at > asked.ends_at, "ends_at", format!("End by {}.", time::show_end(asked.ends_at, zone)));
    }
    match (&asked.ask, &granted.ask) {
        (Ask::Reservation(asked), Ask::Reservation(granted)) => {
            refuse(granted.raise_limits && !asked.raise_limits, "raise_limits", "Raise no limit.".into());
            let (field, limit) = match &asked.among {
                Among::Named(names) => ("node_names", format!("Choose among {}.", hostlist::compress(names))),
                _ if granted.is_among(asked) => ("nodes", format!("Enter at most {}.", asked.nodes)),
                _ => ("partition", format!("Keep to nodes {}.", asked.place())),
            };
            refuse(!granted.is_within(asked), field, limit);
            refuse(!granted.users.iter().all(|user| asked.users.contains(user)), "users", "Add no one.".into());
        }
        (Ask::Boost { jobs, level }, Ask::Boost { jobs: new_jobs, level: new_level }) => {
            let fewer = jobs.is_empty() || !new_jobs.is_empty() && new_jobs.iter().all(|job| jobs.contains(job));
            refuse(!fewer, "jobs", "Choose among the jobs asked for.".into());
            let rank = |level| levels.iter().position(|known| known == level);
            refuse(rank(new_level) > rank(level), "level", format!("Choose {level} or lower."));
        }
        (Ask::Exception { scope, amounts }, Ask::Exception { scope: new_scope, amounts: new_amounts }) => {
            refuse(new_scope != scope, new_scope.field(), format!("This is about the {}.", scope.noun()));
            for (resource, amount) in new_amounts.iter() {
                let most = amounts.get(resource);
                let limit =
                    most.map_or("Leave this empty.".into(), |most| format!("Enter at most {}.", resource.number(most)));
                refuse(Some(amount) > most, &format!("{}.{}", new_scope.field(), resource.field()), limit);
            }
        }
        (Ask::Allocation(asked), Ask::Allocation(granted)) => allocation(asked, granted, &mut refuse),
        _ => refuse(true, "kind", "Keep the kind.".into()),
    }
    problems
}

fn allocation(asked: &Allocation, granted: &Allocation, refuse: &mut impl FnMut(bool, &str, String)) {
    let kept = [
        ("action", asked.action == granted.action),
        ("account", asked.account == granted.account),
        ("qos", asked.qos == granted.qos),
        ("parent", asked.parent == granted.parent),
        ("remove_members", asked.leaving == granted.leaving),
    ];
    kept.into_iter().for_each(|(field, same)| refuse(!same, field, "Keep this as it was asked.".into()));
    refuse(!granted.users.iter().all(|user| asked.users.contains(user)), "add_members", "Add no one.".into());

    // Leaving a limit or a budget out of a new share would lift it, and so be more.
    let factor = |allocation: &Allocation| allocation.priority_factor.unwrap_or(1.0);
    match (asked.priority_factor, asked.action) {
        (None, Action::Change | Action::Renew | Action::TopUp) => {
            refuse(granted.priority_factor.is_some(), "priority_factor", "Leave this empty.".into())
        }
        _ => refuse(factor(granted) > factor(asked), "priority_factor", format!("Enter at most {}.", factor(asked))),
    }
    for ((field, _, most), (.., amount)) in asked.budget.parts().into_iter().zip(granted.budget.parts()) {
        let more = match (most, amount) {
            (Some(most), Some(amount)) => amount > most,
            (Some(_), None) => !asked.action.adds_budget(),
            (None, amount) => amount.is_some() && asked.action != Action::New,
        };
        refuse(
            more,
            &format!("budget.{field}"),
            most.map_or("Leave this empty.".into(), |most| format!("Enter at most {most}.")),
        );
    }
    for set in AmountSet::ALL {
        let [asked_amounts, granted_amounts] =
            [asked, granted].map(|allocation| allocation.amounts.get(&set).cloned().unwrap_or_default());
        for resource in asked_amounts.keys().chain(granted_amounts.keys()).unique() {
            let (more, limit) = match (asked_amounts.get(resource), granted_amounts.get(resource)) {
                (Some(Some(most)), amount) => (
                    amount.copied().flatten().is_none_or(|amount| amount > *most),
                    format!("Enter at most {}.", resource.number(*most)),
                ),
                (Some(None), _) => continue,
                (None, _) => (asked.action != Action::New || set == AmountSet::Entitlement, "Leave this empty.".into()),
            };
            refuse(more, &format!("{}.{}", set.field(), resource.field()), limit);
        }
    }
}
