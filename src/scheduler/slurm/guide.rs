//! How priority works on one cluster, in plain words, from its own settings.

use chrono::TimeDelta;

use super::parse_settings::Settings;
use crate::scheduler::text::seconds;
use crate::scheduler::{Factors, Topic};
use crate::values::text::grouped;
use crate::values::time;

pub fn topics(settings: &Settings, weights: &Factors) -> Vec<Topic> {
    let length = |key| {
        seconds(settings.get(key))
            .filter(|seconds| *seconds > 0.0)
            .map(|seconds| time::show_length(TimeDelta::seconds(seconds as i64)))
    };
    let points = |weight: i64| grouped(weight as u64);
    let has_flag = |flag| settings.get("priorityflags").split(',').any(|own| own == flag);
    let mut topics = Vec::new();
    let mut add = |heading: &str, text: String| topics.push(Topic { heading: heading.into(), text });

    if !settings.is_ranked() {
        add(
            "Order",
            "Jobs start in the order in which they were submitted. Size, past use and waiting give no points.".into(),
        );
    } else {
        let every = length("prioritycalcperiod")
            .map(|period| format!(" It is worked out again every {}.", period.trim_start_matches("1 ")));
        add(
            "Order",
            format!(
                "A waiting job's priority is a sum of points, compared across all users, and the highest goes first.{} \
             Priority does not stop a running job{}.",
                every.unwrap_or_default(),
                if settings.get("preemptmode").eq_ignore_ascii_case("off") {
                    ""
                } else {
                    ", but some partitions or QOS here can preempt others"
                },
            ),
        );
        add(
            "Large and small jobs",
            match (
                settings.weight("jobsize"),
                settings.weight("tres"),
                settings.get("priorityfavorsmall").eq_ignore_ascii_case("yes"),
            ) {
                (0, 0, _) => {
                    "A job's size gives it no points: large jobs are not favoured, and neither are small ones.".into()
                }
                (0, tres, _) => format!(
                    "Large jobs are favoured: the more a job asks for, the more of {} points it gets.",
                    points(tres)
                ),
                (size, ..) if has_flag("SMALL_RELATIVE_TO_TIME") => {
                    format!("Jobs that are large for their time limit are favoured, by up to {} points.", points(size))
                }
                (size, _, true) => format!(
                    "Small jobs are favoured: the smallest gets {} points, and one that fills the machine none.",
                    points(size)
                ),
                (size, ..) => format!(
                    "Large jobs are favoured: one that fills the machine gets {} points, and the smallest almost none.",
                    points(size)
                ),
            },
        );
        let memory = length("prioritydecayhalflife")
            .map_or("Past use does not fade.".into(), |half| format!("Past use counts half after {half}."));
        add(
            "Taking turns",
            match weights.fair_share {
                0 => "Past use does not count, so whoever queues first, with however many jobs, goes first.".into(),
                weight => format!(
                    "Fair share gives up to {} points, the most to those who have used the least of their share. Each job that you run lowers \
                 the priority of all your waiting ones, so users take turns, however many jobs each has queued. {memory}",
                    points(weight)
                ),
            },
        );
        let held = if has_flag("ACCRUE_ALWAYS") {
            ""
        } else {
            " Time spent held, or waiting for another job, does not count."
        };
        add(
            "Waiting",
            match (weights.age, length("prioritymaxage")) {
                (0, _) | (_, None) => "Waiting gives no points.".into(),
                (weight, Some(longest)) => {
                    format!("A job gains points as it waits, up to {} after {longest}.{held}", points(weight))
                }
            },
        );
        add(
            "Your share",
            match weights.share_factor {
                0 => "A share's priority factor gives no points.".into(),
                weight => format!(
                    "A share's priority factor gives up to {} points: a factor of 0.2 gives a fifth of that.",
                    points(weight)
                ),
            },
        );
    }
    let window =
        settings.get("schedulerparameters").split(',').find_map(|part| part.strip_prefix("bf_window=")?.parse().ok());
    add(
        "Backfill",
        match settings.backfills() {
            true => format!(
                "A job of lower priority starts early if it fits in a gap and will end before the nodes are needed. The scheduler goes by \
             time limits, and plans {} ahead, so a short and honest limit is the cheapest way to start sooner.",
                time::show_length(TimeDelta::minutes(window.unwrap_or(1440)))
            ),
            false => {
                "There is no backfill: no job passes one ahead of it in its partition, however short it is.".into()
            }
        },
    );
    add("Reordering your own jobs", "sbatch --nice=N takes N points off a job, and so can its page here. That lets your other jobs go first, \
        and other people's too. You can set it back to 0, but not below: only an approved boost raises a job above normal.".into());
    topics
}
