//! Reading what `sacctmgr` shows.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::text::{optional_number, tres};
use crate::scheduler::text::seconds;
use crate::scheduler::{Account, AccountLimits, Limit, Measure, Person, Reach, Seat};
use crate::values::{Amounts, Name, Resource};

pub const ASSOCIATION_FIELDS: &str = "format=Account,User,Partition,ParentName,Priority,GrpTRES,GrpSubmit,MaxSubmit,Share,GrpJobs,MaxJobs,MaxTRES,MaxWall";
pub const ASSOCIATION_QOS_FIELDS: &str = "format=Account,User,Partition,QOS,DefaultQOS";
pub const QOS_FIELDS: &str = "format=Name,GrpTRES,GrpSubmit,MaxSubmitPU,GrpJobs,MaxJobsPU,MaxTRES,MaxWall,MaxTRESPU";
pub const USER_FIELDS: &str = "format=User,DefaultAccount,AdminLevel";

/// Slurm stores names like `x|6` and `x y`. Berth can never own those, so their rows are passed over.
fn rows<const N: usize>(output: &str) -> impl Iterator<Item = [&str; N]> {
    output.lines().filter_map(|line| line.split('|').collect_array())
}

fn other_limits(
    joint: &str,
    [running, each_running, per_job, wall, per_person]: [&str; 5],
) -> Result<Vec<Limit>, String> {
    let nodes = |list: &str| list.split(',').find_map(|item| item.strip_prefix("node=")?.parse().ok());
    let mut all = vec![
        (Reach::Joint, Measure::Nodes, nodes(joint)),
        (Reach::Joint, Measure::RunningJobs, optional_number(running)?),
        (Reach::PerPerson, Measure::RunningJobs, optional_number(each_running)?),
        (Reach::PerJob, Measure::Minutes, seconds(wall).map(|seconds| seconds as u64 / 60)),
    ];
    for (reach, list) in [(Reach::PerJob, per_job), (Reach::PerPerson, per_person)] {
        all.extend(tres(list)?.0.into_iter().map(|(resource, value)| (reach, Measure::Amount(resource), Some(value))));
        all.push((reach, Measure::Nodes, nodes(list)));
    }
    Ok(all.into_iter().filter_map(|(reach, measure, value)| Some(Limit { reach, measure, value: value? })).collect())
}

pub fn associations(limits: &str, qos_lists: &str) -> Result<BTreeMap<Name, Account>, String> {
    let qos_lists: HashMap<_, _> = rows(qos_lists)
        .map(|[account, user, partition, qos, default]| ([account, user, partition], (qos, default)))
        .collect();
    let mut accounts = BTreeMap::<Name, Account>::new();
    for [
        account,
        user,
        partition,
        parent,
        priority,
        group_tres,
        group_submit,
        max_submit,
        weight,
        running,
        each_running,
        per_job,
        wall,
    ] in rows(limits)
    {
        let mut other_limits = other_limits(group_tres, [running, each_running, per_job, wall, ""])?;
        let Ok(name) = Name::parse(account) else { continue };
        let &(qos, default_qos) =
            qos_lists.get(&[account, user, partition]).ok_or("the associations changed while they were read")?;
        let account = accounts.entry(name).or_default();
        let mut limits = tres(group_tres)?;
        let (group_submit, max_submit) = (optional_number(group_submit)?, optional_number(max_submit)?);
        if user.is_empty() {
            limits.0.extend(group_submit.map(|jobs| (Resource::Jobs, jobs)));
            account.parent = Name::parse(parent).ok();
            account.limits = AccountLimits {
                ceiling: limits,
                default_ceiling: Amounts::default(),
                per_member: Amounts::jobs(max_submit),
                priority: optional_number(priority)?,
                fair_share: weight.parse().ok(),
                default_qos: Name::parse(default_qos).or(Name::parse(qos)).ok(),
                other_limits,
            };
        } else if let Ok(login) = Name::parse(user) {
            limits.0.extend(max_submit.map(|jobs| (Resource::Jobs, jobs)));
            let only_qos = Name::parse(qos).ok().filter(|_| qos == default_qos);
            let submitted = group_submit.filter(|jobs| *jobs > 0);
            other_limits.extend(submitted.map(|value| Limit {
                reach: Reach::Joint,
                measure: Measure::Amount(Resource::Jobs),
                value,
            }));
            let seat = Seat {
                other_limits,
                partition: Name::parse(partition).ok(),
                limits,
                is_person_wide: false,
                blocked: group_submit == Some(0),
                priority: optional_number(priority)?,
                has_qos_list: only_qos.is_none() && !(qos.is_empty() && default_qos.is_empty()),
                qos: only_qos,
            };
            account.members.entry(login).or_default().push(seat);
        }
    }
    // A `show` that matches nothing exits 0, but every cluster has this account.
    if accounts.contains_key("root") { Ok(accounts) } else { Err("the account root is missing".into()) }
}

pub fn qos(output: &str) -> Result<BTreeMap<Name, AccountLimits>, String> {
    let mut all = BTreeMap::new();
    for [name, group_tres, group_submit, per_user, others @ ..] in rows::<9>(output) {
        let other_limits = other_limits(group_tres, others)?;
        let mut ceiling = tres(group_tres)?;
        ceiling.0.extend(optional_number(group_submit)?.map(|jobs| (Resource::Jobs, jobs)));
        let limits = AccountLimits {
            ceiling,
            per_member: Amounts::jobs(optional_number(per_user)?),
            other_limits,
            ..AccountLimits::default()
        };
        all.extend(Name::parse(name).ok().map(|name| (name, limits)));
    }
    if all.is_empty() { Err("no QOS is listed".into()) } else { Ok(all) }
}

pub fn users(output: &str) -> Result<BTreeMap<Name, Person>, String> {
    let person = |[login, default_account, level]: [&str; 3]| {
        let person = Person {
            default_account: Name::parse(default_account).ok(),
            privileged: level != "None",
            administrator: level == "Administrator",
        };
        Some((Name::parse(login).ok()?, person))
    };
    let people: BTreeMap<_, _> = rows(output).filter_map(person).collect();
    if people.is_empty() { Err("no users are listed".into()) } else { Ok(people) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_limits_are_read_in_mebibytes() {
        let limits = "root||||||||1||||\nstudents|||root|20|cpu=1280,gres/gpu=14,mem=5T,license/x=1||10|parent||||01:00:00\n\
                      students|carol|gpu|||gres/gpu:pro_6000=1|0|3|1||||\nx|6|||root|||||1||||\n";
        let accounts = associations(limits, "root|||normal|\nstudents||||\nstudents|carol|gpu|+extra|extra\n").unwrap();
        assert!(associations(limits, "root|||normal|\nstudents||||\n").is_err(), "carol's QOS is not known");
        assert_eq!(accounts.len(), 2);
        let students = &accounts["students"];
        assert_eq!(students.limits.ceiling.to_string(), "1,280 cores, 5,120 GiB and 14 GPUs");
        assert_eq!((students.limits.priority, students.limits.per_member.get(&Resource::Jobs)), (Some(20), Some(10)));
        let seat = &students.members["carol"][0];
        assert_eq!((seat.partition.as_deref(), seat.blocked, &seat.qos), (Some("gpu"), true, &None));
        assert!(seat.has_qos_list);
        assert_eq!(seat.limits.to_string(), "1 pro_6000 GPU and 3 jobs");
    }

    #[test]
    fn an_empty_answer_is_not_an_empty_cluster() {
        assert!(associations("", "").is_err());
        assert!(users("").is_err());
    }
}
