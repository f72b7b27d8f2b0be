//! An approver may grant less than was asked, never more.

use chrono_tz::Tz;

use crate::values::{Ask, Name, Problems, Terms, Time, time};

/// `levels` are the boost levels, lowest first.
pub fn check_narrower(asked: &Terms, granted: &Terms, levels: &[Name], now: Time, zone: Tz) -> Problems {
    let mut problems = Problems::default();
    let mut refuse = |more: bool, field: &str, limit: String| {
        if more {
            problems.add(field, format!("You can grant less than was asked, never more. {limit}"));
        }
    };
    let start = asked.window(now).starts_at;
    refuse(
        granted.window(now).starts_at < start,
        "starts_at",
        format!("Start at {} or later.", time::show(start, zone)),
    );
    refuse(granted.ends_at > asked.ends_at, "ends_at", format!("End by {}.", time::show_end(asked.ends_at, zone)));
    match (&asked.ask, &granted.ask) {
        (
            Ask::Reservation { partition, nodes, users },
            Ask::Reservation { partition: new_partition, nodes: new_nodes, users: new_users },
        ) => {
            refuse(new_partition != partition, "partition", format!("Keep the partition {partition}."));
            refuse(new_nodes > nodes, "nodes", format!("Enter at most {nodes}."));
            refuse(!new_users.iter().all(|user| users.contains(user)), "users", "Add no one.".into());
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
        _ => refuse(true, "kind", "Keep the kind.".into()),
    }
    problems
}
